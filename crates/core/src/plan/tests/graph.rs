use crate::plan::{WorkUnit, check_outline, critical_path, waves};

/// Units from lines of `id: dependency dependency`.
fn units(lines: &[&str]) -> Vec<WorkUnit> {
    let unit = |line: &&str| {
        let (id, depends_on) = line.split_once(':').unwrap_or((line, ""));
        let depends_on = depends_on.split_whitespace().map(str::to_owned).collect();
        WorkUnit { id: id.into(), task: "Work".into(), depends_on, ..WorkUnit::default() }
    };
    lines.iter().map(unit).collect()
}

#[test]
fn waves_and_the_critical_path_follow_depth() {
    let units =
        units(&["wire: api ui", "models", "api: store", "ui: models", "store: models", "docs"]);
    check_outline(&units).unwrap();
    assert_eq!(waves(&units), [vec![1, 5], vec![3, 4], vec![2], vec![0]]);
    assert_eq!(critical_path(&units), [1, 4, 2, 0]);
}

#[test]
fn an_unchecked_outline_still_gives_each_unit_one_wave() {
    let units = units(&["a: b", "b: a", "c: c gone"]);
    let mut all = waves(&units).concat();
    all.sort_unstable();
    assert_eq!(all, [0, 1, 2]);
    assert_eq!(critical_path(&units).len(), 2);
    assert!(waves(&[]).is_empty() && critical_path(&[]).is_empty());
}

#[test]
fn every_fault_is_reported_at_once() {
    let mut units = units(&["a: c", "b: a", "c: b", "d: d", "Store", "store", "x/y: stor"]);
    units[0].task.clear();
    let paths =
        ["../up", "/etc/hosts", "./maverick.yaml", ".maverick/x", ".git/config", "", "ok.rs"];
    units[1].file_scope.modify = paths.map(str::to_owned).into();
    units[2].file_scope.protect = vec![".maverick/".into(), "src\\a.rs".into()];
    assert_eq!(
        check_outline(&units).unwrap_err().message,
        "The work units have 13 faults:
- `a` has no task: say what it does
- The path `../up` of `b` leaves the repository: make it relative to the top, without `..`
- The path `/etc/hosts` of `b` leaves the repository: make it relative to the top, without `..`
- The path `./maverick.yaml` of `b` belongs to Maverick: remove it
- The path `.maverick/x` of `b` belongs to Maverick: remove it
- The path `.git/config` of `b` belongs to git: remove it
- The path `` of `b` is empty or has a control character: give one path an entry
- The path `src\\a.rs` of `c` has a backslash: put `/` between folders
- More than one unit has the id `store`: give each its own
- The id `x/y` cannot name a file: use one such as `x-y`
- `x/y` depends on `stor`, which is no unit: remove it, or name a unit such as `store`
- The dependencies `d` → `d` form a cycle: remove one of them
- The dependencies `a` → `c` → `b` → `a` form a cycle: remove one of them"
    );
}

#[test]
fn an_outline_has_1_to_500_units() {
    let chain: Vec<_> = (1..=500).map(|n| format!("u{n}: u{}", n - 1)).collect();
    let mut lines = vec!["u0"];
    lines.extend(chain.iter().map(String::as_str));
    let units = units(&lines);
    check_outline(&units[..500]).unwrap();
    assert_eq!(critical_path(&units[..500]).len(), 500);
    assert!(check_outline(&units).unwrap_err().message.contains("501 work units"));
    assert!(check_outline(&[]).unwrap_err().message.contains("no work units"));
}
