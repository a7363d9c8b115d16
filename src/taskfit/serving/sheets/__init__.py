"""The files that are worked on in the page: what is asked of their rows, and what is answered.

`plan`, `ledger` and `sheet` are the model, and need no torch. `learner` keeps tasks and predictions
up to date with it. `routes` serves the page, and `released` the routes of the first release.
"""
