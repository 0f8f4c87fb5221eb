# Runs a git hook on what the workspace's index holds, as if that were staged on a branch.
# The real git folder is read-only here. Hooks stash and stage, so the workspace points at a
# scratch one for now, which borrows the real one's objects and has a copy of its refs.
set -e
hook=$1 branch=$2 parent=$3 scratch=$TMPDIR/git
real() { git --git-dir="$WORKSPACE_GIT_DIR" rev-parse --path-format=absolute "$@"; }
common=$(real --git-common-dir)
GIT_DEFAULT_REF_FORMAT=files git -C "$TMPDIR" init -q --bare --template= \
    --object-format="$(real --show-object-format)" git
printf '%s\n' "$common/objects" > "$scratch/objects/info/alternates"
for name in shallow info; do
    if [ -e "$common/$name" ]; then cp -R "$common/$name" "$scratch"; fi
done
if cat "$common/config" > /dev/null 2>&1; then git config include.path "$common/config"; fi
printf '[core]\nbare = false\nhooksPath = /dev/null\n' >> "$scratch/config"
cp -p "$WORKSPACE_GIT_DIR/index" "$scratch"
refs() {
    git --git-dir="$WORKSPACE_GIT_DIR" for-each-ref --format="$1" \
        refs/heads refs/notes refs/remotes refs/tags
}
refs '%(objectname) %(refname)' > "$scratch/packed-refs"
refs '%(symref) %(refname)' | grep -v '^ ' | while read -r target name; do
    git symbolic-ref "$name" "$target"
done
git symbolic-ref HEAD "refs/heads/$branch"
git update-ref HEAD "$parent"
export GIT_EDITOR=:

if [ $# -eq 3 ]; then exec "$hook"; fi
# A message, as the hook leaves it, is all that goes to standard output.
printf '%s' "$4" > "$scratch/COMMIT_EDITMSG"
"$hook" "$scratch/COMMIT_EDITMSG" >&2
cat "$scratch/COMMIT_EDITMSG"
