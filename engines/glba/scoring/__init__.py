"""The scorecard. Nothing that writes or ranks a reply imports from here."""
