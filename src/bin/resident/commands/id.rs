use std::path::PathBuf;

use anyhow::Result;
use resident::{IdReport, Ids};
use serde_json::json;

use crate::files::Files;
use crate::{Global, Verdict, output};

/// Give assets ids that survive renames and moves
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  resident id assign assets\n  resident id move assets/rock.png assets/stones/")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give an id to each file and part that has none, in FILE.id beside it
    #[command(after_help = "Example:\n  resident id assign assets")]
    Assign { dir: PathBuf },
    /// Move or rename a file or folder, and keep its ids
    #[command(after_help = "Example:\n  resident id move assets/rock.png assets/stones/granite.png")]
    Move { from: PathBuf, to: PathBuf },
    /// Copy files and folders with new ids, and remap the references among them
    #[command(after_help = "Example:\n  resident id copy assets/door.json assets/door.glb assets/gate/")]
    Copy {
        #[arg(required = true)]
        from: Vec<PathBuf>,
        to: PathBuf,
    },
    /// List the ids, and fail on a duplicate or broken one
    #[command(after_help = "Example:\n  resident id check assets")]
    Check { dir: PathBuf },
}

fn ids() -> Result<Ids<'static>> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    Ok(Ids::new(move || {
        getrandom::fill(&mut random).expect("it has worked before");
        random
    }))
}

impl Args {
    pub fn files(&self) -> Files<'_> {
        match &self.action {
            Action::Assign { dir } | Action::Check { dir } => Files::default().reads([dir]),
            Action::Move { from, to } => Files::default().reads([from, to]),
            Action::Copy { from, to } => Files::default().reads(from).reads([to]),
        }
    }
}

pub fn run(args: &Args, global: &Global) -> Verdict {
    let IdReport { ids, errors, warnings, .. } = match &args.action {
        Action::Assign { dir } => ids()?.assign(dir),
        Action::Move { from, to } => Ids::rename(from, to),
        Action::Copy { from, to } => ids()?.copy(from, to),
        Action::Check { dir } => Ids::check(dir),
    }?;
    for (key, id) in ids {
        if global.json {
            output::json(&json!({"key": key, "id": id}))?;
        } else {
            output::result(format_args!("{id}  {key}"));
        }
    }
    for warning in warnings.iter() {
        output::note(format_args!("warning: {warning}"));
    }
    for error in errors.iter() {
        output::note(format_args!("error: {error}"));
    }
    Ok(errors.is_empty())
}
