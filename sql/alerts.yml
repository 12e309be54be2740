# Prometheus rules for the metrics of metrics.sql. Fit the thresholds to your tables.
groups:
  - name: lance
    rules:
      - alert: LanceTableBroken
        expr: lance_status == 2
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.uri }} has an error. See lance_check."}
      - alert: LanceTableWarning
        expr: lance_status == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.uri }} has a warning, such as stranded rows."}
      - alert: LanceCompactionBehind
        expr: lance_pending_sstables > 50
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.uri }} has {{ $value }} pending SSTables."}
      - alert: LanceSpaceWasted
        expr: lance_freeable_bytes > 1e9 and lance_freeable_bytes > lance_disk_bytes / 2
        for: 1d
        labels: {severity: warning}
        annotations: {summary: "lance_maintain would free most of {{ $labels.uri }}."}
      - alert: LanceMetricsMissing
        expr: absent(lance_status)
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "No Lance table is reported."}
