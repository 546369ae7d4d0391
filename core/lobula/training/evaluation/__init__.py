"""What experiments share: labelled cases, folds by patient, significance tests, reports."""
