//! Trains.
use common::training::{self, Examples, TAGGER_CLIP, mixed::Mixed};
use timbrel_models::*;
fn main() -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new()
        .use_current_thread()
        .build_global()?;
    let args: Vec<String> = std::env::args().collect();
    let mut sources = timbrel_datasets::studio::Sources::new("/work/shared/data/train");
    sources.midi = Some("/work/shared/data/midi".into());
    sources.more_recordings = vec!["/tmp/run/sounds/recordings".into()];
    sources.ensembles = Some("/tmp/run/sounds/ensembles/labels.csv".into());
    sources.soundfonts = args[3..].iter().map(Into::into).collect();
    let recipe = training::tagger_recipe();
    let extractor = timbrel_features::Extractor::new(&recipe)?;
    let mixed = Mixed::load(
        &sources,
        1,
        timbrel_datasets::studio::Settings::new(16000, TAGGER_CLIP.samples),
        extractor,
        1,
        0,
    )?;
    let validation = mixed.validation(3072)?;
    let mut settings = Settings::new(u64::MAX);
    settings.seconds = Some(60.0 * args[1].parse::<f64>()?);
    settings.optimizer = Optimizer::AdamW { weight_decay: 0.05 };
    settings.learning_rate = 0.003;
    settings.schedule = Schedule::Linear;
    settings.warm_up = 0.02;
    settings.average_steps = Some(200);
    settings.check_every = 1000;
    let network = Network::new(Architecture::tagger([1, 96, 128], 10), 0)?;
    let mut trainer =
        Trainer::new(network, settings)?.with_checkpoint(format!("{}.checkpoint", args[2]), "")?;
    let first = trainer.batches_seen();
    let start = std::time::Instant::now();
    trainer.run(
        training::batches(&mixed, 32, first),
        |network| {
            Model::new(network.clone(), mixed.classes(), recipe.to_string())?
                .with_clip(TAGGER_CLIP)?
                .save(&args[2])?;
            training::validate(network, &validation)
        },
        |p| {
            if p.step % 100 == 0 {
                eprintln!("{} {:?} {:?}", p.step, start.elapsed(), p.checks.last());
            }
        },
    )?;
    Ok(())
}
