//! Samplers.

use opencl_sys::*;

use super::entry::entry_points;
use super::handle::{Handle, reference_count};
use super::info::{Info, unknown};
use super::pointer::{In, invalid_value};
use crate::runtime::{Context, Result, Sampler, bail};

entry_points!(
    #[core("1.0")]
    fn clCreateSampler(
        context: Handle<Context>,
        is_normalized: cl_bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Result<Handle<Sampler>> {
        Sampler::new(context.shared()?, Vec::new(), is_normalized, addressing, filter).map(Handle::new)
    }

    #[core("2.0")]
    fn clCreateSamplerWithProperties(
        context: Handle<Context>,
        properties: In<cl_sampler_properties>,
    ) -> Result<Handle<Sampler>> {
        let (context, properties) = (context.shared()?, properties.properties(invalid_value)?);
        let (mut is_normalized, mut addressing, mut filter) = (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
        for (name, value) in properties.pairs() {
            match (name.try_into(), value.try_into()) {
                (Ok(CL_SAMPLER_NORMALIZED_COORDS), Ok(value)) => is_normalized = value,
                (Ok(CL_SAMPLER_ADDRESSING_MODE), Ok(value)) => addressing = value,
                (Ok(CL_SAMPLER_FILTER_MODE), Ok(value)) => filter = value,
                _ => bail!(CL_INVALID_VALUE, "sampler property {name:#x} is unknown or cannot be {value:#x}"),
            }
        }
        Sampler::new(context, properties.to_vec(), is_normalized, addressing, filter).map(Handle::new)
    }

    #[core("1.0")]
    fn clRetainSampler(sampler: Handle<Sampler>) -> Result<()> {
        sampler.retain()
    }

    #[core("1.0")]
    fn clReleaseSampler(sampler: Handle<Sampler>) -> Result<()> {
        sampler.release()
    }

    #[core("1.0")]
    fn clGetSamplerInfo(sampler: Handle<Sampler>, query: cl_sampler_info) -> Result<Info> {
        let sampler = sampler.get()?;
        Ok(match query {
            CL_SAMPLER_REFERENCE_COUNT => reference_count(&sampler).into(),
            CL_SAMPLER_CONTEXT => Handle::of(&sampler.context).into(),
            CL_SAMPLER_NORMALIZED_COORDS => sampler.is_normalized.into(),
            CL_SAMPLER_ADDRESSING_MODE => sampler.addressing.into(),
            CL_SAMPLER_FILTER_MODE => sampler.filter.into(),
            CL_SAMPLER_PROPERTIES => Info::list(&sampler.properties),
            _ => return Err(unknown(query)),
        })
    }
);
