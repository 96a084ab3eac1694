"""From a suite file to the jobs still to do, and the workers that do them."""
