"""Bringing what an earlier release stored to today's format. Nothing else knows an earlier one."""
