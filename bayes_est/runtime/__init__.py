"""What any step may need of the machine: files, threads, worker processes, progress and Ctrl-C."""
