"""`python -m vcdr_dicom` is the `vcdr` command."""

from vcdr_dicom.cli.main import main

if __name__ == "__main__":
    main()
