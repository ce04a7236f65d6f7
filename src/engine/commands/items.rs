use std::{slice, sync::Arc};

use crate::{
    domain::{
        Admitted, Caller, Candidate, Edit, Error, Item, Load, Needs, Result, Rules, WorkingSet,
    },
    engine::{
        job::{Command, Weight},
        session::Session,
    },
};

/// Its reply has the items without their long texts.
#[derive(Clone)]
pub struct CreateItems(pub Arc<Load>);

impl Command for CreateItems {
    type Reply = Vec<Result<Admitted>>;

    fn weight(&self) -> Weight {
        Weight { rows: self.0.rows(), bytes: self.0.size() }
    }

    fn check_early(&self, rules: &Rules) {
        self.0.remember_verdicts(rules);
    }

    fn needs(&self, set: &WorkingSet, needs: &mut Needs) {
        self.0.needs(set, needs);
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<Self::Reply> {
        let locate = |(index, error): (usize, Error)| error.within(&format!("items[{index}]"));
        let results = session.set.admit(&self.0).map_err(locate)?.into_iter().enumerate();
        Ok(results.map(|(index, result)| result.map_err(|error| locate((index, error)))).collect())
    }
}

/// A load of exactly one candidate. Its reply has the whole item.
#[derive(Clone)]
pub struct CreateItem(CreateItems);

impl CreateItem {
    pub fn new(candidate: Candidate, skip_duplicates: bool, caller: &Caller) -> Self {
        Self(CreateItems(Arc::new(Load {
            candidates: vec![candidate],
            skip_duplicates,
            key_name: caller.name().cloned(),
            ..Load::default()
        })))
    }
}

impl Command for CreateItem {
    type Reply = Admitted;

    fn weight(&self) -> Weight {
        self.0.weight()
    }

    fn check_early(&self, rules: &Rules) {
        self.0.check_early(rules);
    }

    fn needs(&self, set: &WorkingSet, needs: &mut Needs) {
        self.0.needs(set, needs);
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<Admitted> {
        let CreateItems(load) = &self.0;
        let mut admitted =
            session.set.admit(load).map_err(|(_, error)| error.within("item"))?.swap_remove(0)?;
        session.fetch_texts(admitted.item.as_mut_slice()).await?;
        Ok(admitted)
    }
}

#[derive(Clone)]
pub struct UpdateItem(pub Arc<Edit>);

impl Command for UpdateItem {
    type Reply = Arc<Item>;

    fn weight(&self) -> Weight {
        Weight { rows: 1, bytes: self.0.size() }
    }

    fn check_early(&self, rules: &Rules) {
        drop(self.0.check_schema(rules));
    }

    fn needs(&self, _: &WorkingSet, needs: &mut Needs) {
        needs.ids.push(self.0.id);
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<Arc<Item>> {
        let mut item = session.set.edit(&self.0)?;
        session.fetch_texts(slice::from_mut(&mut item)).await?;
        Ok(item)
    }
}
