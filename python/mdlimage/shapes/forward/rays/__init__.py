"""Line integrals along the rays of a parallel or fan beam, as a CT scanner measures them."""
