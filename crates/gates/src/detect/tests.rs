use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const UNITTEST: &str = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n";
const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");

/// Each case is files, installed programs, and the kind of project with its commands.
fn check(cases: &[(Files, &str, &str)]) {
    for (files, programs, wanted) in cases {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in *files {
            let path = root.path().join(path);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(path, text).unwrap();
        }
        let found = detect(root.path(), &|program| programs.split(' ').any(|p| p == program));
        let commands = found.validation.commands().map(|(name, command)| {
            let words = command.words().join(" ");
            format!("\n{name}: {}", command.shell_line().unwrap_or(&words))
        });
        let shown = found.project_type.unwrap_or("none").to_owned() + &commands.collect::<String>();
        let wanted: Vec<_> = wanted.lines().map(str::trim).collect();
        assert_eq!(shown, wanted.join("\n"), "{files:?}");
    }
}

#[test]
fn rust_go_and_make() {
    check(&[
        (&[("README.md", "")], "", "none"),
        (
            &[("Cargo.toml", "not toml"), ("scripts/test_x.py", UNITTEST)],
            "",
            "rust
            sync: cargo fetch
            test: cargo test --no-fail-fast",
        ),
        (
            &[("Cargo.toml", "[workspace]\nmembers = ['a']")],
            "rustfmt cargo-clippy",
            "rust
            sync: cargo fetch
            format: cargo fmt --all
            lint: cargo clippy --workspace --all-targets
            test: cargo test --workspace --no-fail-fast",
        ),
        (
            &[("go.mod", ""), ("vendor/modules.txt", "")],
            "",
            "go
            format: go fmt ./...
            lint: go vet ./...
            test: go test ./...",
        ),
        (&[("Makefile", ".PHONY: test\r\ncheck test: all\r\n\t./t")], "", "none\ntest: make test"),
        (&[("Makefile", ".PHONY: test\ntest := 1\n# test:\ntest-all:\n\ttest a:")], "", "none"),
    ]);
}

#[test]
fn node() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let typed = r#"{"scripts": {"test": "jest --watch", "test:ci": "jest", "lint": "eslint ."},
        "devDependencies": {"typescript": "5"}}"#;
    check(&[
        (
            &[("package.json", placeholder), ("Makefile", "test:")],
            "",
            "nodejs
            sync: npm install --no-audit --no-fund
            test: make test",
        ),
        (
            &[("package.json", typed), ("pnpm-lock.yaml", ""), ("tsconfig.json", "{}")],
            "pnpm",
            "nodejs
            sync: pnpm install --no-frozen-lockfile
            lint: pnpm run lint
            typecheck: pnpm exec tsc --noEmit
            test: pnpm run test:ci",
        ),
        (
            &[("package.json", "\u{feff}{\"packageManager\": \"yarn@4.1.0\"}"), ("bun.lock", "")],
            "corepack",
            "nodejs\nsync: corepack yarn install --no-immutable",
        ),
        (
            &[
                ("package.json", r#"{"scripts": {"test": "bun test"}}"#),
                ("bun.lock", ""),
                ("requirements.txt", "mkdocs"),
            ],
            "",
            "nodejs\nsync: bun install\ntest: bun run test",
        ),
    ]);
}

#[test]
fn python_without_a_manifest() {
    check(&[
        (&[("a.py", ""), ("testing.py", "")], "", "none"),
        (&[("test_a.py", UNITTEST)], "", "python\ntest: python3 -m unittest discover"),
        (
            &[
                ("tests/__init__.py", ""),
                ("tests/a_test.py", UNITTEST),
                (".venv/test_b.py", PYTEST.1),
            ],
            "python",
            "python\ntest: python -m unittest discover -p *_test.py",
        ),
        (
            &[("tests/test_a.py", UNITTEST), ("src/a.py", "")],
            "",
            "python\ntest: env PYTHONPATH=.:src python3 -m unittest discover -s tests",
        ),
        (
            &[("a/test_a.py", UNITTEST), ("b/test_b.py", UNITTEST)],
            "pytest",
            "python\ntest: env PYTHONPATH=. pytest",
        ),
        (
            &[PYTEST],
            "",
            "python
            sync: python3 -m venv .venv && echo '*' > .venv/.gitignore && \
                .venv/bin/python -m pip install -q pytest
            test: .venv/bin/python -m pytest",
        ),
    ]);
}

#[test]
fn python_with_a_manifest() {
    let pyproject = "[project]\nname = 'my-shop'\n[project.optional-dependencies]\ngpu = ['torch']\n\
        test = ['Pytest_Cov>=5']\n'x; rm y' = ['mypy']\n[dependency-groups]\nlint = ['ruff']\n\
        [build-system]\n[tool.mypy]";
    let files = [("pyproject.toml", pyproject), ("uv.lock", ""), ("my_shop/a.py", ""), PYTEST];
    let poetry =
        "[tool.poetry.group.qa]\noptional = true\ndependencies = {black = '*', pytest = '*'}";
    check(&[
        (&[("pyproject.toml", "[project]\nname = 'a'")], "ruff mypy pytest uv", "python"),
        (
            &files,
            "uv",
            "python
            sync: uv sync --extra test --group lint && uv pip install --python .venv mypy
            format: uv run --no-sync ruff format .
            lint: uv run --no-sync ruff check .
            typecheck: uv run --no-sync mypy my_shop
            test: uv run --no-sync python -m pytest",
        ),
        (
            &files,
            "",
            "python
            sync: python3 -m venv .venv && echo '*' > .venv/.gitignore && \
                .venv/bin/python -m pip install -q 'pip>=25.1' && \
                .venv/bin/python -m pip install -q -e '.[test]' --group lint && \
                .venv/bin/python -m pip install -q mypy
            format: .venv/bin/ruff format .
            lint: .venv/bin/ruff check .
            typecheck: .venv/bin/mypy my_shop
            test: .venv/bin/python -m pytest",
        ),
        (
            &[("pyproject.toml", poetry), PYTEST],
            "poetry",
            "python
            sync: poetry install --with qa || { poetry lock && poetry install --with qa; }
            format: poetry run black .
            test: poetry run python -m pytest",
        ),
        (
            &[
                ("requirements.txt", "# pytest\nDjango"),
                ("manage.py", ""),
                ("a/tests.py", UNITTEST),
            ],
            "pytest",
            "python
            sync: python3 -m venv .venv && echo '*' > .venv/.gitignore && \
                .venv/bin/python -m pip install -q -r requirements.txt
            test: .venv/bin/python manage.py test",
        ),
    ]);
}

#[test]
fn manifests_and_lockfiles_are_known_at_any_depth() {
    for (path, manifest, lockfile) in [
        ("crates/a/Cargo.toml", true, false),
        ("api/requirements-dev.txt", true, false),
        ("requirements/base.txt", true, false),
        ("web/pnpm-lock.yaml", false, true),
        ("go.sum", false, true),
        ("docs/requirements.md", false, false),
        ("my-package.json", false, false),
    ] {
        assert_eq!((is_manifest(path), is_lockfile(path)), (manifest, lockfile), "{path}");
    }
}
