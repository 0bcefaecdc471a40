"""Everything on disk: repositories, their indexes, transcripts and reports. The only user of pygit2."""
