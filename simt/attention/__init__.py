"""Choosing and running an attention kernel for a problem. docs/attention.md is the reference."""

from simt.attention.planning import Plan, Stage, plan, scaled_dot_product_attention
from simt.attention.registry import register

__all__ = ["Plan", "Stage", "plan", "register", "scaled_dot_product_attention"]
