"""The page that `rankeye run --web` serves: aim the camera, enrol people, and correct their visits.

The frame loop only leaves its latest frame and its events here (sink.py). The server's threads encode
pictures when a browser asks (live.py), one thread writes the visit log (recorder.py), and each change to the
bundle runs in a child process (editor.py, learning.py).
"""
