//! `sqlguard audit`: the code in which input reaches SQL unquoted.

mod sarif;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use rayon::prelude::*;
use serde::Serialize;
use sqlguard_audit::{Audit, Flaw, Routines, STACK_BYTES, audit_python};
use sqlguard_logs::{Event, Format as InputFormat};
use walkdir::{DirEntry, WalkDir};

use crate::Outcome;
use crate::output::{self, ALARM, STRONG, Unread, inert};

const MAX_PYTHON_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(clap::Args)]
pub struct Options {
    /// Files, or folders to search for .sql and .py files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// In Python, also list values that are safe only as long as they are numbers
    #[arg(long)]
    strict: bool,
}

#[derive(Serialize)]
struct Located {
    file: String,
    #[serde(flatten)]
    finding: Flaw,
}

fn extension(path: &Path) -> String {
    sqlguard_logs::unpacked_name(&path.to_string_lossy())
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .into()
}

/// Hidden folders and virtual environments hold other people's code.
fn is_own(entry: &DirEntry) -> bool {
    let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_foreign = entry.file_type().is_dir() && entry.path().join("pyvenv.cfg").exists();
    entry.depth() == 0 || !(is_hidden || is_foreign || entry.file_name() == "node_modules")
}

fn audit_file(path: &Path, strict: bool) -> anyhow::Result<Audit> {
    let file = sqlguard_logs::unpack(File::open(path)?)?;
    let mut audit = Audit::default();
    match extension(path).as_str() {
        "py" => {
            let mut source = Vec::new();
            file.take(MAX_PYTHON_BYTES).read_to_end(&mut source)?;
            ensure!((source.len() as u64) < MAX_PYTHON_BYTES, "it is larger than 8 MB");
            audit = audit_python(&source, strict);
        }
        "sql" | "pgsql" => {
            let mut routines = Routines::default();
            sqlguard_logs::read(file, Some(InputFormat::Script), &mut |line, event| match event {
                Event::Statement(entry) => routines.add(entry.statement, line as usize),
                Event::Damaged(why) => audit.skipped.push((line as usize, why.into())),
            })?;
            for part in routines.audit().into_values() {
                audit.findings.extend(part.findings);
                audit.skipped.extend(part.skipped);
            }
        }
        _ => bail!("its name ends in neither .sql nor .py"),
    }
    Ok(audit)
}

fn with_deep_stacks<R: Send>(work: impl FnOnce() -> R + Send) -> anyhow::Result<R> {
    Ok(rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()?.install(work))
}

pub fn run(options: Options) -> anyhow::Result<Outcome> {
    let (mut files, mut unread) = (Vec::new(), Unread::default());
    let mut problems = Vec::new();
    for entry in options
        .paths
        .iter()
        .flat_map(|path| WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_own))
    {
        match entry {
            Ok(entry) if entry.path().is_dir() => {}
            Ok(entry)
                if entry.depth() == 0
                    || ["py", "sql", "pgsql"].contains(&&*extension(entry.path())) =>
            {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => {
                problems.push(error.to_string());
                unread.files += 1;
            }
        }
    }
    ensure!(!files.is_empty() || !unread.is_nothing(), "found no .sql or .py file");
    let progress = output::progress(files.len() as u64, "{pos} of {len} files");
    let audits: Vec<_> = with_deep_stacks(|| {
        files
            .par_iter()
            .map(|path| audit_file(path, options.strict))
            .inspect(|_| progress.inc(1))
            .collect()
    })?;
    progress.finish_and_clear();

    let (mut found, mut audited) = (Vec::new(), 0);
    for (path, audit) in files.iter().zip(audits) {
        let file = path.display().to_string();
        let audit = match audit {
            Ok(audit) => audit,
            Err(error) => {
                problems.push(format!("could not read {file}: {error:#}"));
                unread.files += 1;
                continue;
            }
        };
        audited += 1;
        unread.parts += audit.skipped.len() as u64;
        problems.extend(
            audit
                .skipped
                .iter()
                .map(|(line, why)| format!("{file}:{line}: not fully audited: {why}")),
        );
        found.extend(
            audit.findings.into_iter().map(|finding| Located { file: file.clone(), finding }),
        );
    }
    problems.iter().for_each(output::warn);
    found.sort_by_key(|located| !located.finding.security_definer);
    let mut out = anstream::stdout().lock();
    match options.format {
        Format::Text => found.iter().try_for_each(|located| write_text(&mut out, located))?,
        Format::Json => {
            found.iter().try_for_each(|located| output::json_line(&mut out, located))?
        }
        Format::Sarif => output::json_line(&mut out, &sarif::log(&found, &problems))?,
    }
    let rest = unread.sentence("part");
    output::say(format_args!("Files audited: {audited}. Findings: {}.{rest}", found.len()));
    Ok(Outcome::of(!found.is_empty(), unread.is_nothing()))
}

fn write_text(out: &mut impl Write, Located { file, finding }: &Located) -> std::io::Result<()> {
    let rights = if finding.security_definer { " (SECURITY DEFINER)" } else { "" };
    let function = inert(&finding.function);
    writeln!(
        out,
        "{STRONG}{}:{}{STRONG:#}: input reaches SQL unquoted in {function}{ALARM}{rights}{ALARM:#}",
        inert(file),
        finding.line
    )?;
    writeln!(out, "  path  {}\n  fix   {}\n", inert(&finding.path_text()), finding.fix)
}

/// Reads definitions with a zero byte between them, and writes one JSON array. Lines count from the
/// start of each body, as in the server's own messages.
pub fn definitions() -> anyhow::Result<Outcome> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let rows = with_deep_stacks(|| {
        let (mut routines, mut rows) = (Routines::default(), Vec::new());
        input.split(|&byte| byte == 0).for_each(|definition| routines.add(definition, 1));
        for (position, audit) in routines.audit() {
            let number = position + 1;
            rows.extend(audit.findings.iter().map(|finding| {
                let line = finding.line - finding.body_offset;
                serde_json::json!({"number": number, "line": line, "path": finding.path_text(), "fix": finding.fix})
            }));
            rows.extend(audit.skipped.iter().map(|(_, why)| {
                serde_json::json!({"number": number, "fix": format!("Read it yourself. It could not be fully audited: {why}")})
            }));
        }
        rows
    })?;
    serde_json::to_writer(std::io::stdout().lock(), &rows)?;
    Ok(Outcome::Clean)
}
