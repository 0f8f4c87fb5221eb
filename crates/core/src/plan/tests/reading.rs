use std::path::Path;

use crate::plan::{Criterion, FlightPlan, WorkUnit, number_criteria};

const PLAN: &str = "---
name: orders
depends-on-plans: [billing]
---

## Objective

Paginar los pedidos.

## Success Criteria

- [ ] SC-001: A page has 20 orders
- [ ] SC-002: 最後のページは空ではない

## Scope

### In

- The list

### Out

- Search
";

fn plan(text: &str) -> FlightPlan {
    FlightPlan::parse("plan.md", "orders", text).unwrap()
}

fn unit(sections: &str) -> WorkUnit {
    WorkUnit::parse("plans/001-work.md", &format!("## Task\n\nWork\n\n{sections}\n")).unwrap()
}

fn shown(criteria: &[Criterion]) -> String {
    criteria.iter().map(|each| format!("{}={}", each.id, each.text)).collect::<Vec<_>>().join("|")
}

#[test]
fn the_style_of_a_plan_makes_no_difference() {
    let wanted = plan(PLAN);
    assert_eq!(
        shown(&wanted.criteria),
        "SC-001=A page has 20 orders|SC-002=最後のページは空ではない"
    );
    assert_eq!(wanted.objective, "Paginar los pedidos.");
    assert_eq!([&wanted.in_scope, &wanted.out_of_scope], [&["The list"], &["Search"]]);
    assert_eq!((wanted.notes.as_str(), wanted.depends_on_plans.len()), ("", 1));
    for (from, to) in [
        ("\n", "\r\n"),
        ("\n", "  \n"),
        ("\n\n", "\n"),
        ("---\nname", "\u{feff}\n---\nname"),
        ("depends-on-plans: [billing]", "depends_on_plans: billing"),
        ("## Objective", "# orders\n\n## 1. 🎯 **OBJECTIVE:** ##"),
        ("## Objective", "Objective\n========="),
        ("## Success Criteria", "success criteria\n---"),
        ("## Success Criteria", "### Sucess Criteria"),
        ("## Scope", "---\n\n## Scope"),
        ("\n## ", "\n# "),
        ("- [ ] ", "* "),
        ("- [ ] ", "+\t[X] "),
        ("- [ ] ", "1) "),
        ("- [ ] ", "• "),
        ("- [ ] ", "-\u{a0}"),
        ("- [ ] ", "    - "),
        ("- [ ] ", "[x] "),
        ("- [ ] ", ""),
        ("- [ ] ", "### "),
        ("- [ ] SC-002", "  - [ ] SC-002"),
        ("SC-001: ", ""),
        ("SC-001: ", "**SC-001**: "),
        ("SC-001: ", "**SC-001:** "),
        ("SC-001: ", "`SC-001` — "),
        ("SC-001: ", "[SC-001] "),
        ("SC-001: ", "SC‑001 "),
        ("## Scope\n\n### In\n\n- The list\n\n### Out", "## In scope\n- The list\n## Out of Scope"),
        ("### In\n\n- The list\n\n### Out", "**In:**\n- The list\n\n**Out**"),
        ("### In\n\n- The list\n\n### Out\n\n- Search", "- In: The list\n- Out:\n  - Search"),
    ] {
        assert_eq!(plan(&PLAN.replace(from, to)), wanted, "{from:?} as {to:?}");
    }
}

#[test]
fn what_has_no_field_goes_to_the_notes() {
    let text = PLAN
        .replace("name: orders", "owner: Ana\nobjective: An old one")
        .replace("## Objective", "Draft\n\n## Objective")
        .replace("pedidos.", "pedidos.\n\n```md\n## Scope\n```")
        .replace("- [ ] SC-001", "All of:\n\n- [ ] SC-001")
        + "\n### Later\n\n- Export\n\nRisks\n---\n[slow]: /wiki\n\n## Notes\n\nAsk first";
    let plan = plan(&text);
    assert_eq!(plan.objective, "Paginar los pedidos.\n\n```md\n## Scope\n```");
    assert_eq!(plan.out_of_scope, ["Search"]);
    assert_eq!(
        plan.notes,
        "Ask first\n\nDraft\n\n**Success Criteria**\n\nAll of:\n\n### Later\n\n- Export\n\n\
         ### Risks\n\n[slow]: /wiki\n\nowner: Ana\n\n\
         The sections overrule this, from the front matter:\n\n- Objective: An old one"
    );
}

#[test]
fn criteria_are_found_in_tables_and_groups() {
    for (list, wanted) in [
        ("| Id | What | Target |\n|-|-|-|\n| AC-1 | Speed | 1 s |", "AC-1=Speed — 1 s"),
        ("- Login\n  - [ ] Works\n  - [ ] Locks", "SC-001=Works|SC-002=Locks"),
        ("- [ ] Exports\n  - as CSV\n- Imports", "SC-001=Exports\n- as CSV|SC-002=Imports"),
        ("### Speed\n- Fast\n### Size\n- Small", "SC-001=Fast|SC-002=Small"),
        ("- **AC-1: Login** works", "AC-1=**Login** works"),
        ("- UTF-8: is read\n- S3 is used", "SC-001=UTF-8: is read|SC-002=S3 is used"),
    ] {
        let plan = plan(&format!("## Objective\nWork\n## Success Criteria\n{list}"));
        assert_eq!(shown(&plan.criteria), wanted);
    }
}

#[test]
fn own_ids_are_kept_and_numbers_never_clash() {
    let number = |criteria: &[(&str, &str)]| {
        let given = |id: &str| Some(id.to_owned()).filter(|id| !id.is_empty());
        let criteria = criteria.iter().map(|(id, text)| (given(id), text.to_string()));
        number_criteria(criteria.collect())
            .map_or_else(|error| error.to_string(), |all| shown(&all))
    };
    assert_eq!(
        number(&[("AC-01", "a"), ("", "b"), ("", "PERF-2: c")]),
        "AC-01=a|SC-002=b|PERF-2=c"
    );
    assert_eq!(number(&[("", "a"), ("", "b"), ("SC-1", "c")]), "SC-004=a|SC-002=b|SC-1=c");
    assert_eq!(
        number(&[("AC-1", "AC-1: a"), ("2", "b"), ("3.1", "c")]),
        "AC-1=a|SC-002=b|SC-003=3.1: c"
    );
    assert_eq!(
        number(&[("AC-01", "a"), ("", "ac-01: b")]),
        "Cannot use criterion 2: An earlier criterion already has the id `ac-01`"
    );
    assert_eq!(number(&[("", " ")]), "Cannot use criterion 1: The criterion has no text");
}

#[test]
fn acceptance_criteria_name_what_they_serve() {
    for (line, text, serves) in [
        ("- Works [SC-001]", "Works", &["SC-001"][..]),
        ("1. [x] Works **[AC-01]**", "Works", &["AC-01"]),
        ("* Works (SC-001, SC-002).", "Works.", &["SC-001", "SC-002"]),
        ("- Works [SC-001] [SC-002]", "Works", &["SC-001", "SC-002"]),
        ("- **SC-001**: Works", "Works", &["SC-001"]),
        ("- Returns [1, 2]", "Returns [1, 2]", &[]),
    ] {
        let read = &unit(&format!("## Acceptance criteria\n{line}")).acceptance_criteria[0];
        assert_eq!(
            (read.text.as_str(), read.serves().collect()),
            (text, serves.to_vec()),
            "{line}"
        );
    }
}

/// Each case is a list, what it names, and a remark that must reach the instructions.
fn check(heading: &str, field: fn(WorkUnit) -> Vec<String>, cases: &[(&str, &[&str], &str)]) {
    for (list, wanted, remark) in cases {
        let unit = unit(&format!("{heading}\n\n{list}"));
        let kept = &unit.instructions;
        assert!(kept.contains(remark) && kept.is_empty() == remark.is_empty(), "{list}: {kept}");
        assert_eq!(field(unit), *wanted, "{list}");
    }
}

#[test]
fn paths_are_told_from_remarks() {
    let cases: &[(&str, &[&str], &str)] = &[
        ("- src/__init__.py\n- **/tests/**", &["src/__init__.py", "**/tests/**"], ""),
        ("- src/\\_\\_init\\_\\_.py", &["src/__init__.py"], ""),
        ("1. `a.rs`, `b.rs` and `c.rs`", &["a.rs", "b.rs", "c.rs"], ""),
        ("- a.rs, b.rs", &["a.rs", "b.rs"], ""),
        ("- **a.rs**\n- [b.rs](../b.rs)", &["a.rs", "b.rs"], ""),
        ("- docs/My Notes.md", &["docs/My Notes.md"], ""),
        ("- app/(auth)/[id].tsx", &["app/(auth)/[id].tsx"], ""),
        ("```\na.rs\nb.rs\n```", &["a.rs", "b.rs"], ""),
        ("_None_", &[], ""),
        ("- (none)", &[], ""),
        ("- `a.rs` — like `b.rs`", &["a.rs"], "like `b.rs`"),
        ("- a.rs (uses `Page`)", &["a.rs"], "uses `Page`"),
        ("- a.rs para el índice", &["a.rs"], "para el índice"),
        ("- Makefile: add `test`", &["Makefile"], "add `test`"),
        ("- The parser in `src/a.rs`", &["src/a.rs"], "The parser"),
        ("- Parser: `src/a.rs`", &["src/a.rs"], "Parser"),
        ("- a.rs\n  - keep it short", &["a.rs"], "keep it short"),
        ("- Tests:\n  - a.rs\n  - b.rs", &["a.rs", "b.rs"], "Tests"),
    ];
    check("## File Scope\n### Create", |unit| unit.file_scope.create, cases);
    let labelled: &[(&str, &[&str], &str)] =
        &[("- **Create:** `a`\n- Modify: b.rs", &["b.rs"], "")];
    check("## File Scope", |unit| unit.file_scope.modify, labelled);
}

#[test]
fn commands_are_told_from_remarks() {
    let cases: &[(&str, &[&str], &str)] = &[
        ("- grep -c '\\*_a_*' *.rs", &["grep -c '\\*_a_*' *.rs"], ""),
        ("- test -z `git diff`", &["test -z `git diff`"], ""),
        ("- [ -f a.rs ]\n- [ ] `make`", &["[ -f a.rs ]", "make"], ""),
        ("- cargo\u{a0}test\n  --all", &["cargo test --all"], ""),
        ("`make`\n`$ make test`", &["make", "make test"], ""),
        ("```bash\nmake \\\nall\n\nmake test\n```", &["make all", "make test"], ""),
        ("~~~\ncd web\nnpm test\n~~~", &["set -e\ncd web\nnpm test"], ""),
        ("    make test", &["make test"], ""),
        ("```\n# Verification\nmake\n```", &["make"], "# Verification"),
        ("```console\n$ make\nall done\n```", &["make"], "all done"),
        ("- `make test` prints `ok`", &["make test"], "prints `ok`"),
        ("- Ejecutar `make test`.", &["make test"], "Ejecutar"),
        ("- **Lint:** `ruff check`", &["ruff check"], "Lint"),
        ("1. Then\n   ```sh\n   make\n   ```", &["make"], "Then"),
    ];
    check("## Verification", |unit| unit.verification, cases);
}

#[test]
fn a_procedure_keeps_its_own_headings() {
    let unit = unit(
        "## Procedure\n### Create\n- a table\n### Verification\n- look\n\
         ## Test Specification\nOne test\n## Verification\n- make",
    );
    assert_eq!((unit.id.as_str(), unit.verification), ("work", vec!["make".to_owned()]));
    assert_eq!(
        unit.instructions,
        "### Create\n- a table\n### Verification\n- look\n\n### Test Specification\n\nOne test"
    );
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    for (from, to, line, cause) in [
        ("SC-002", "SC-001", 13, "already has the id `SC-001`"),
        ("A page has 20 orders", "", 12, "has no text"),
        ("Paginar los pedidos.", "", 6, "`Objective` is empty"),
        ("Success Criteria", "Ziele", 1, "`Success Criteria` is missing"),
        ("Paginar", "```\nPaginar", 8, "fence that opens here never closes"),
        ("Paginar", "<!-- Paginar", 8, "comment or tag that opens here never closes"),
        ("## Scope", "##Scope", 15, "`##Scope` is not a heading"),
        ("]\n---", "]", 1, "front matter that opens here never closes"),
        ("depends-on-plans", "depends-on", 3, "Unknown key `depends-on`"),
        ("[billing]", "{a: b}", 3, "a list of names"),
    ] {
        let error = FlightPlan::parse("plan.md", "orders", &PLAN.replace(from, to)).unwrap_err();
        assert_eq!(error.message, format!("Cannot read `plan.md`, line {line}"), "{error}");
        assert!(error.causes[0].contains(cause) && error.hint.is_some(), "{error}");
    }
    for (section, cause) in [
        ("## Verification\n- Check that `a.rs` exists", "Cannot tell what to run"),
        ("## Verification\nmake test", "`Verification` has text, but lists nothing"),
        ("## File Scope\n- a.rs", "create, modify or protect `a.rs`"),
    ] {
        let error = WorkUnit::parse("a.md", &format!("## Task\nWork\n{section}")).unwrap_err();
        assert_eq!(error.message, "Cannot read `a.md`, line 4");
        assert!(error.causes[0].contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs the Python Maverick's plans in `../shared/data/plans`"]
fn the_python_mavericks_files_are_read_whole() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/plans");
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();

    let written = plan(&read("flight-plan.written.md"));
    let ids: Vec<_> = written.criteria.iter().map(|criterion| criterion.id.as_str()).collect();
    assert_eq!(ids, ["SC-001", "SC-002", "SC-003"]);
    let lists =
        [&written.in_scope, &written.out_of_scope, &written.boundaries, &written.constraints];
    assert_eq!(lists.map(Vec::len), [3, 2, 1, 2]);
    assert!(written.context.contains("Express") && written.notes.contains("refresh tokens"));

    let generated = plan(&read("flight-plan.generated.md"));
    assert_eq!((generated.criteria.len(), generated.notes.as_str()), (1, ""));
    assert_eq!([&generated.in_scope, &generated.out_of_scope], [&["src/new.rs"], &["docs"]]);
    for read in [written, generated] {
        assert_eq!(plan(&read.render(jiff::civil::date(2027, 1, 2))), read);
    }

    for (file, id, blockers) in
        [("001-setup-models.md", "setup-models", 0), ("004-wire-together.md", "wire-together", 2)]
    {
        let unit = WorkUnit::parse(file, &read(file)).unwrap();
        assert_eq!((unit.id.as_str(), unit.depends_on.len()), (id, blockers));
        assert_eq!(unit.acceptance_criteria[0].trace_ref.as_deref(), Some("SC-001"));
        assert_eq!(
            [&unit.file_scope.protect, &unit.verification],
            [&["src/config.py"], &["make test"]]
        );
        assert_eq!(WorkUnit::parse(file, &unit.render("test-plan", 1)), Ok(unit));
    }

    // The PRD's table of criteria, pasted into a plan.
    let prd = plan(&format!("## Objective\n\nRemember\n\n{}", read("prd.md")));
    assert_eq!(prd.criteria[0].id, "SC-1");
    assert_eq!(prd.criteria.len(), read("prd.md").matches("\n| SC-").count());
}
