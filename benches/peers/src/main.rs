//! Runs the same files through `resident` and its peers. `scripts/peers` builds and runs it.

mod content;
mod device;
mod floor;
mod mips;
mod ours;
mod report;
mod simple;
mod trial;
mod workloads;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use clap::{Parser, ValueEnum as _};

use crate::trial::{Contender, Job, Outcome, Program};
use crate::workloads::Workload;

/// Run the same files through resident and its peers, each load in a fresh process, and print the medians
#[derive(Parser)]
struct Args {
    /// [default: all]
    #[arg(ignore_case = true)]
    workloads: Vec<Workload>,
    /// The sizes, as multiples of each workload
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    times: Vec<std::num::NonZero<usize>>,
    /// The programs [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contender>,
    /// [default: 7, and 3 for a multiple]
    #[arg(long)]
    rounds: Option<std::num::NonZero<usize>>,
    /// The threads that each program gets for reading and decoding
    #[arg(long, default_value = "2")]
    threads: std::num::NonZero<usize>,
    /// The resident command, which cooks D
    #[arg(long, value_name = "FILE")]
    cooker: Option<PathBuf>,
    #[arg(long, hide = true)]
    job: Option<String>,
}

fn work(job: &Job) -> Result<()> {
    let gpu = device::Gpu::new()?;
    let idle = trial::memory("VmRSS:");
    let is_software = gpu.info.device_type == wgpu::DeviceType::Cpu;
    let mut program: Box<dyn Program> = match job.contender {
        Contender::AssetsManager | Contender::PlainLoop => Box::new(simple::Simple::new(gpu, job)?),
        Contender::Floor => Box::new(floor::Floor::new(gpu, job)),
        _ => Box::new(ours::Ours::new(gpu, job)?),
    };
    trial::run(job, &mut *program, idle, is_software)
}

fn start(job: &Job) -> Result<Outcome> {
    let mut program = std::env::current_exe()?;
    if matches!(job.contender, Contender::Bevy | Contender::BevyCapped) {
        program.set_file_name("bevy-peer");
    }
    let output = Command::new(program).args(["--job", &serde_json::to_string(job)?]).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.lines().rfind(|line| line.starts_with("Error")).unwrap_or(said.trim());
    ensure!(output.status.success(), "{:?} has failed ({}): {cause}", job.contender, output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(job) = &args.job {
        return work(&serde_json::from_str(job)?);
    }
    let home = std::env::current_exe()?.with_file_name("workloads");
    let wgpu::AdapterInfo { name, driver_info, device_type, .. } =
        device::Gpu::new().context("it needs a device with BC")?.info;
    let software = if device_type == wgpu::DeviceType::Cpu { ", a software adapter" } else { "" };
    println!(
        "# {name} ({driver_info}){software}, {} cores, {} threads",
        std::thread::available_parallelism()?,
        args.threads
    );
    let has_corpus = std::env::var_os("RESIDENT_CORPUS").is_some();
    for times in args.times.iter().map(|times| times.get()) {
        for &workload in if args.workloads.is_empty() { Workload::value_variants() } else { &args.workloads } {
            if workload == Workload::D && args.workloads.is_empty() && !has_corpus {
                eprintln!("D is left out: RESIDENT_CORPUS is not set");
                continue;
            }
            let (folder, list) = workload.make(&home, times)?;
            let contenders =
                if args.only.is_empty() { Contender::value_variants() } else { &args.only }.iter().copied();
            let is_built = |it| cfg!(feature = "bevy") || !matches!(it, Contender::Bevy | Contender::BevyCapped);
            let can_run = |&it: &Contender| {
                workload.suits(it) && is_built(it) && (it != Contender::Cooked || args.cooker.is_some())
            };
            let mut all: Vec<_> = contenders.filter(can_run).map(|it| (it, Vec::new())).collect();
            if let Some(cooker) = args.cooker.as_ref().filter(|_| all.iter().any(|(it, _)| *it == Contender::Cooked)) {
                workloads::cook(cooker, &folder)?;
            }
            let job =
                |contender| Job { contender, folder: folder.clone(), list: list.clone(), threads: args.threads.get() };
            // This brings the files into the system's cache.
            start(&job(Contender::Resident))?;
            let mut failures = Vec::new();
            for _ in 0..args.rounds.map_or(if times == 1 { 7 } else { 3 }, usize::from) {
                all.retain_mut(|(contender, outcomes)| {
                    start(&job(*contender)).map(|it| outcomes.push(it)).map_err(|error| failures.push(error)).is_ok()
                });
            }
            report::print(&format!("{workload:?} x{times}"), &all);
            for error in failures.iter() {
                println!("- {error}");
            }
        }
    }
    Ok(())
}
