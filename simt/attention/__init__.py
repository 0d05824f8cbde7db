"""Choosing and running an attention kernel for a problem. docs/attention.md is the reference."""

from simt.attention._plan import Plan, Stage, plan, scaled_dot_product_attention
from simt.attention._registry import register

__all__ = ["Plan", "Stage", "plan", "register", "scaled_dot_product_attention"]
