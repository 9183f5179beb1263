"""What the dispatcher and the gateway share to keep time accurately: clocks, threads and a helper process."""
