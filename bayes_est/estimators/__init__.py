"""The estimators, a folder for each: LMS, MLE, MAP and linear LMS."""
