"""The record: tables, spool, jobs, audit events and queries."""
