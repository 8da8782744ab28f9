"""What the app needs behind its pages: the classroom, uploads, the queue and its worker, and lessons."""
