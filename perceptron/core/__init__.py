"""What every subject uses: errors, options, files, typed records, threads and ranks."""
