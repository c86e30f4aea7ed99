"""The long-run map model: training, calibration, counts, applicability and prediction."""
