"""Options in, one public function called, errors to exit codes."""
