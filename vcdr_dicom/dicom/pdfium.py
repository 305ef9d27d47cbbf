"""PDFium allows one caller at a time in a process, even on different documents."""

import threading

PDFIUM_LOCK = threading.RLock()
