use jiff::civil::date;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::plan::blocks::{tidy, unix_lines};
use crate::plan::{AcceptanceCriterion, FlightPlan, WorkUnit, number_criteria};
use crate::scope::FileScope;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n\n", "\r\n", "\r", " ", " ", "    ", "\t", "\u{a0}", "word", "añadir", "日本語",
    "# ", "## ", "### ", "##", "Verification", "Success Criteria", "Out", "Create", "Notes", "Task",
    "- ", "* ", "1. ", "• ", "[ ] ", "[x]", "> ", ">", "---", "===", "...", "```", "~~~", "````sh", "`",
    "<!--", "-->", "<pre>", "<div>", "[a]: b", "[a]:", "| a | b |", "|-|-|", "\\", "**", "_", ":", ", ",
    "SC-001", "AC-02: ", " [SC-003]", "(AC-1)", "$ ", "src/a.rs", "None", "\"", "(x)", "&amp;", ".",
];

fn noise() -> impl Strategy<Value = String> {
    vec(proptest::sample::select(PIECES), 0..12).prop_map(|pieces| pieces.concat())
}

fn text() -> impl Strategy<Value = String> {
    noise().prop_map(|text| if text.trim().is_empty() { text + "word" } else { text })
}

fn id() -> impl Strategy<Value = Option<String>> {
    proptest::option::of("(AC-|R|UTF-|story-|КП-)[1-9][0-9]{0,3}")
}

fn each(texts: &[String], change: impl Fn(&str) -> String) -> Vec<String> {
    texts.iter().map(|text| change(text)).collect()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_plan_reads_back(
        (objective, context, notes) in (text(), noise(), noise()),
        criteria in vec((id(), text()), 1..4),
        [in_scope, out_of_scope, boundaries, constraints] in
            proptest::array::uniform4(vec(text(), 0..3)),
        depends_on_plans in vec(noise(), 0..2),
    ) {
        let Ok(criteria) = number_criteria(criteria) else { return Ok(()) };
        let plan = FlightPlan {
            name: "orders".into(), objective, criteria, in_scope, out_of_scope, boundaries, context,
            constraints, notes, depends_on_plans,
        };
        let wanted = FlightPlan {
            objective: tidy(&plan.objective),
            context: tidy(&plan.context),
            notes: tidy(&plan.notes),
            in_scope: each(&plan.in_scope, tidy),
            out_of_scope: each(&plan.out_of_scope, tidy),
            boundaries: each(&plan.boundaries, tidy),
            constraints: each(&plan.constraints, tidy),
            ..plan.clone()
        };
        let text = plan.render(date(2027, 1, 2));
        prop_assert_eq!(FlightPlan::parse("plan.md", "orders", &text), Ok(wanted), "{}", text);
    }

    #[test]
    fn a_unit_reads_back(
        (id, task, instructions) in (noise(), text(), noise()),
        criteria in vec((text(), id()), 0..3),
        [create, modify, protect, verification] in proptest::array::uniform4(vec(text(), 0..3)),
        depends_on in vec("[a-z0-9.]{1,4}|null|no|007|1e3", 0..3),
        complexity in proptest::option::of(noise()),
    ) {
        let criteria = criteria.into_iter().map(|(text, trace_ref)| AcceptanceCriterion { text, trace_ref });
        let unit = WorkUnit {
            labels: depends_on.clone(), id, task, depends_on, complexity, instructions, verification,
            file_scope: FileScope { create, modify, protect },
            acceptance_criteria: criteria.collect(),
        };
        let exact = |texts| each(texts, |text| unix_lines(text.trim()));
        let mut wanted = WorkUnit {
            task: tidy(&unit.task),
            instructions: tidy(&unit.instructions),
            verification: exact(&unit.verification),
            file_scope: FileScope {
                create: exact(&unit.file_scope.create),
                modify: exact(&unit.file_scope.modify),
                protect: exact(&unit.file_scope.protect),
            },
            ..unit.clone()
        };
        wanted.acceptance_criteria.iter_mut().for_each(|each| each.text = tidy(&each.text));
        let text = unit.render("orders", 1);
        prop_assert_eq!(WorkUnit::parse("unit.md", &text), Ok(wanted), "{}", text);
    }

    #[test]
    fn a_word_anywhere_is_kept_or_the_error_names_the_file(
        heading in "Task|Acceptance Criteria|File Scope|Create|Verification|Risks",
        (before, after) in (noise(), noise()),
    ) {
        let text = format!("## Task\n\nWork\n\n## {heading}\n\n{before} a needle {after}");
        match WorkUnit::parse("unit.md", &text) {
            Ok(unit) => prop_assert!(format!("{unit:?}").contains("needle"), "{}", text),
            Err(error) => prop_assert!(error.message.contains("`unit.md`, line "), "{}", error),
        }
    }
}

#[test]
fn ordinary_text_is_written_plainly() {
    let unit = WorkUnit {
        id: "add-paging".into(),
        task: "Page the `orders` list".into(),
        depends_on: vec!["models".into()],
        file_scope: FileScope { create: vec!["src/__init__.py".into()], ..FileScope::default() },
        instructions: "### Step 1\n\n- Read `orders.py`\n\n```py\n# limit\n```".into(),
        acceptance_criteria: vec![
            AcceptanceCriterion { text: "A page has 20".into(), trace_ref: Some("SC-001".into()) },
            AcceptanceCriterion { text: "It is fast".into(), trace_ref: Some("no id".into()) },
        ],
        verification: vec!["pytest -k 'a*b'".into(), "cd web\nnpm test".into()],
        complexity: None,
        labels: Vec::new(),
    };
    let wanted = "---
work-unit: add-paging
flight-plan: orders
sequence: 2
depends-on: [models]
---

## Task

Page the `orders` list

## Acceptance Criteria

- A page has 20 [SC-001]
- > It is fast [no id]

## File Scope

### Create

- `src/__init__.py`

### Modify

### Protect

## Procedure

### Step 1

- Read `orders.py`

```py
# limit
```

## Verification

- `pytest -k 'a*b'`
```verbatim
cd web
npm test
```
";
    assert_eq!(unit.render("orders", 2), wanted);
}
