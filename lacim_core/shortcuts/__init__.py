"""Find shortcuts, decide on them, cure them, and say what to expect. All of it is this project's, not the paper's.

Read it in this order:

1. `parts` and `scouts` describe each input.
2. `proposals`, `environments`, `scanners` and `tags` propose rules, and weigh the evidence for them.
3. `finding` gathers the rules and applies the user's answers. `saved` keeps what was shown.
4. `cure` solves a head that ignores them, with `heads`.
5. `forecast` says how a model will do, and `verdict` which of two to use.
"""
