"""The queries behind what an operator sees: status, searches, alerts, the audit log and verification."""
