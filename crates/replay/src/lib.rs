//! An ACP agent that replays a script, for the demo and the tests.
