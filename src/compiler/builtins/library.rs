//! Long built-ins as functions, each built once in a process and then shared by every program.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::expr::{Expr, building, values, with_builder};
use super::types::Number;
use crate::compiler::Error;
use crate::compiler::ir::{Builder, Function, Type};

#[derive(Clone)]
struct Routine {
    function: Arc<Function>,
    results: Arc<[Number]>,
}

static ROUTINES: RwLock<BTreeMap<Arc<str>, Routine>> = RwLock::new(BTreeMap::new());

/// The body of a `__cl_*` function that [`super::emit`] has called. It refers to no module's variables.
pub fn library_function(name: &str) -> Option<Result<Arc<Function>, Error>> {
    ROUTINES.read().get(name).map(|routine| Ok(routine.function.clone()))
}

/// Emits a call of `body`. The name and the arguments' types must settle all that the body does.
pub(super) fn outlined<const N: usize, const M: usize>(
    name: &str,
    args: [Expr; N],
    body: impl FnOnce([Expr; N]) -> [Expr; M],
) -> [Expr; M] {
    let name = args.iter().fold(format!("__cl_{name}"), |name, arg| format!("{name}.{}", arg.number));
    let known = ROUTINES.read().get(name.as_str()).cloned();
    let Routine { function, results } = known.unwrap_or_else(|| {
        let routine = build(&name, args.map(|arg| arg.number), body);
        ROUTINES.write().entry(routine.function.name.clone()).or_insert(routine).clone()
    });
    let given = with_builder(|b| b.call(function.name.clone(), &values(&args), &function.results));
    std::array::from_fn(|index| Expr::new(given[index], results[index]))
}

fn build<const N: usize, const M: usize>(
    name: &str,
    params: [Number; N],
    body: impl FnOnce([Expr; N]) -> [Expr; M],
) -> Routine {
    let mut builder = Builder::new(Function::new(name, &params.map(Number::component), &[]));
    let params = std::array::from_fn(|index| Expr::new(builder.params()[index], params[index]));
    let results = building(&mut builder, || body(params));
    builder.results = results.iter().map(|result| result.ty()).collect::<Vec<Type>>();
    builder.ret(&values(&results));
    Routine { function: Arc::new(builder.finish()), results: results.iter().map(|result| result.number).collect() }
}
