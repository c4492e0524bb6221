//! Video in and out, through the system's ffmpeg.
