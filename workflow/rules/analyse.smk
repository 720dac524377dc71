"""All that follows measuring. None of it needs a GPU."""


rule tables:
    """Read raw results into Parquet tables and provenance records, and stop there."""
    input:
        sweep.receipts,
    output:
        touch(sweep.done("tables")),
    threads: sweep.analysis_threads
    shell:
        sweep.job_command


rule report:
    """Make the tables, explain and judge them, and build the page, charts and decision records."""
    input:
        sweep.receipts,
    output:
        touch(sweep.done("report")),
    threads: sweep.analysis_threads
    shell:
        sweep.job_command


rule no_variant_failed:
    """Make the exit status non-zero if a variant failed, now that the report shows it."""
    localrule: True
    retries: 0
    input:
        rules.report.output,
    output:
        touch(sweep.done("no_variant_failed")),
    shell:
        sweep.status_command
