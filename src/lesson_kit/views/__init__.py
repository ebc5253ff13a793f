"""Everything a learner sees of a session: tables, charts, widgets and the report."""
