//! What a person at a terminal sees and types, in a real tmux.

use std::time::{Duration, Instant};

use maverick_test_world::{Latch, World, reject, unit};

struct Terminal<'a>(&'a World);

impl<'a> Terminal<'a> {
    fn open(world: &'a World, columns: u16, line: &str) -> Self {
        let terminal = Self(world);
        terminal.tmux(&format!("new -d -x {columns} -y 60 '{line}; echo exit=$?; read line'"));
        terminal
    }

    fn tmux(&self, arguments: &str) -> String {
        self.0
            .sh(&format!("SHELL=/bin/sh tmux -u -f /dev/null -S ../tmux.sock {arguments}"))
            .ok()
            .stdout
    }

    /// The screen, once it shows `text`. Tmux tells of no change, so this looks until it does.
    #[track_caller]
    fn until(&self, text: &str) -> String {
        let started = Instant::now();
        loop {
            let screen = self.tmux("capture-pane -p");
            if screen.contains(text) {
                return screen;
            }
            assert!(started.elapsed() < Duration::from_mins(1), "never showed {text:?}\n{screen}");
        }
    }

    fn press(&self, keys: &str) {
        self.tmux(&format!("send-keys {keys}"));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.sh("tmux -S ../tmux.sock kill-server");
    }
}

#[test]
#[ignore = "needs tmux"]
fn takeoff_asks_then_shows_each_bead_with_its_stage_and_agent() {
    let world = World::new();
    world.write("prd.md", "Add files.");
    world.plan_units(&[unit("a"), unit("b"), unit("c")]);
    world.edit_config(|config| config["runtime"]["maxPermission"] = "full".into());
    let seen = Latch::new(1);
    let go = seen.clone();
    world.agent(move |cue| {
        if cue.builds("a") || cue.reviews("b") {
            go.wait();
        }
        cue.usual()
    });
    let terminal = Terminal::open(&world, 100, "maverick takeoff prd.md");
    for question in ["Allow these settings?", "Fly this plan?"] {
        terminal.until(question);
        terminal.press("y Enter");
    }
    terminal.until("1 of 3 merged");
    terminal.until("implement  scripted            Add a");
    terminal.until("review     scripted            Add b");
    seen.count_down();
    let screen = terminal.until("exit=0");
    assert!(
        screen.contains("Next: maverick land prd") && !screen.contains("of 3 merged"),
        "{screen}"
    );
}

#[test]
#[ignore = "needs tmux"]
fn review_walks_the_inbox_by_prompt_at_40_columns() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| {
        if cue.reviews("a") { reject("The file says too little about itself") } else { cue.usual() }
    });
    world.run("fly").exits(3);
    let terminal = Terminal::open(&world, 40, "maverick review");
    terminal.until("defer:");
    terminal.press("Down Down Enter");
    terminal.until("Tell the agent");
    terminal.press("'Say more' Enter");
    terminal.until("exit=0");
    assert_eq!(world.json("brief")[0]["title"], "Say more");
}
