//! Trains.
use common::training::{self, Examples, TAGGER_CLIP, mixed::Mixed};
use timbrel_models::*;
fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let mut sources = timbrel_datasets::studio::Sources::new(&args[1]);
    sources.midi = Some(args[2].clone().into());
    sources.soundfonts = args[5..].iter().map(Into::into).collect();
    let recipe = training::tagger_recipe();
    let extractor = timbrel_features::Extractor::new(&recipe)?;
    let mixed = Mixed::load(&sources, 1, &extractor, TAGGER_CLIP, 0)?;
    let validation = mixed.validation()?;
    let steps: u64 = args[3].parse()?;
    let mut settings = Settings::new(steps);
    settings.optimizer = Optimizer::AdamW { weight_decay: 0.05 };
    settings.learning_rate = 0.003;
    settings.schedule = Schedule::Linear;
    settings.warm_up = 0.02;
    settings.average_steps = Some(200);
    settings.check_every = (steps / 25).max(100);
    let network = Network::new(Architecture::tagger([1, 96, 128], 10), 0)?;
    let mut trainer =
        Trainer::new(network, settings)?.with_checkpoint(format!("{}.checkpoint", args[4]), "")?;
    let first = trainer.batches_seen();
    let start = std::time::Instant::now();
    trainer.run(
        training::batches(&mixed, 32, first),
        |network| {
            Model::new(network.clone(), mixed.classes(), recipe.to_string())?
                .with_clip(TAGGER_CLIP)?
                .save(&args[4])?;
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
