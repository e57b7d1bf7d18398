"""Results as Vega-Lite charts. Nothing here is imported until a chart is asked for."""
