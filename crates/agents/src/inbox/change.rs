//! The changes to files that agents otherwise make with a shell.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{OpenOptions, PermissionsExt};
use maverick_core::{Context, ErrorKind, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::workspace::Workspace;

#[derive(Deserialize, JsonSchema)]
struct Target {
    /// Relative to the workspace.
    path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct Move {
    /// Relative to the workspace.
    from: PathBuf,
    /// The new path, which must not exist. Its folders are created.
    to: PathBuf,
}

pub(crate) fn change_tools(workspace: &Arc<Workspace>) -> [Tool; 3] {
    let [a, b, c] = std::array::from_fn(|_| workspace.clone());
    [
        Tool::new("delete_file", "Deletes a file, a link or an empty folder.", move |target| {
            delete(a.clone(), target)
        }),
        Tool::new("move_file", "Moves or renames a file or a folder.", move |paths| {
            rename(b.clone(), paths)
        }),
        Tool::new("make_executable", "Marks a file as executable.", move |target| {
            make_executable(c.clone(), target)
        }),
    ]
}

pub(crate) fn folder_tool(workspace: &Arc<Workspace>) -> Tool {
    let workspace = workspace.clone();
    Tool::new("create_folder", "Creates a folder and those above it.", move |target| {
        create_folder(workspace.clone(), target)
    })
}

async fn create_folder(workspace: Arc<Workspace>, Target { path }: Target) -> Result<String> {
    let entry = allowed(&workspace, &path).await?;
    workspace.create_folder(&entry).context(|| format!("Cannot create `{}`", path.display()))?;
    Ok(format!("Created `{}`", entry.display()))
}

async fn delete(workspace: Arc<Workspace>, Target { path }: Target) -> Result<String> {
    let entry = allowed(&workspace, &path).await?;
    let deleted = workspace.parent(&entry).and_then(|dir| {
        let name = name(&entry);
        if dir.symlink_metadata(name)?.is_dir() {
            dir.remove_dir(name)
        } else {
            dir.remove_file(name)
        }
    });
    deleted.context(|| format!("Cannot delete `{}`", path.display()))?;
    Ok(format!("Deleted `{}`", entry.display()))
}

async fn rename(workspace: Arc<Workspace>, Move { from, to }: Move) -> Result<String> {
    let (from, to) = (allowed(&workspace, &from).await?, allowed(&workspace, &to).await?);
    let moved = workspace.parent(&from).and_then(|source| {
        source.symlink_metadata(name(&from))?;
        let target = workspace.create_folder(to.parent().unwrap_or(&to))?;
        if target.symlink_metadata(name(&to)).is_ok() {
            return Err(io::Error::other("The new path exists"));
        }
        source.rename(name(&from), &target, name(&to))
    });
    let paths = format!("`{}` to `{}`", from.display(), to.display());
    moved.context(|| format!("Cannot move {paths}"))?;
    Ok(format!("Moved {paths}"))
}

async fn make_executable(workspace: Arc<Workspace>, Target { path }: Target) -> Result<String> {
    let entry = allowed(&workspace, &path).await?;
    let marked = workspace.parent(&entry).and_then(|dir| {
        let mut options = OpenOptions::new();
        options.read(true).nonblock(true).follow(FollowSymlinks::No);
        let file = dir.open_with(name(&entry), &options)?;
        let mut permissions = file.metadata()?.permissions();
        permissions.set_mode(permissions.mode() | (permissions.mode() & 0o444) >> 2);
        file.set_permissions(permissions)
    });
    marked.context(|| format!("Cannot make `{}` executable", path.display()))?;
    Ok(format!("`{}` is executable", entry.display()))
}

async fn allowed(workspace: &Workspace, path: &Path) -> Result<PathBuf> {
    workspace.entry(path).await.inspect_err(|error| {
        if error.kind == ErrorKind::Refused {
            workspace.deny(error);
        }
    })
}

fn name(entry: &Path) -> &Path {
    Path::new(entry.file_name().unwrap_or_default())
}
