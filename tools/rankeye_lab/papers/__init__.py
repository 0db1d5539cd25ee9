"""The experiments of the papers that rankeye is built on, run again."""
