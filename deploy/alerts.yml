# Prometheus alert rules for a monitor that is scraped as the job `seatrial`.
groups:
  - name: seatrial-servers
    rules:
      - alert: McpServerDown
        expr: seatrial_consecutive_failures >= 3 and ignoring (state) seatrial_state{state="unhealthy"} == 1
        labels: {severity: critical}
        annotations: {summary: "MCP server {{ $labels.server }} is down"}

      - alert: McpServerUnauthorized
        expr: seatrial_consecutive_failures >= 3 and ignoring (state) seatrial_state{state="unauthorized"} == 1
        labels: {severity: warning}
        annotations: {summary: "MCP server {{ $labels.server }} refuses the monitor's credentials"}

      - alert: McpServerChanged
        expr: seatrial_drift > 0
        labels: {severity: warning}
        annotations: {summary: "MCP server {{ $labels.server }} differs from its lockfile"}

      - alert: McpServerDegraded
        expr: seatrial_state{state="degraded"} == 1 unless ignoring (state) seatrial_drift > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "MCP server {{ $labels.server }} is slow, or breaks the protocol"}

  - name: seatrial-monitor
    rules:
      - alert: SeatrialMonitorDown
        expr: up{job="seatrial"} == 0 or absent(up{job="seatrial"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A monitor is gone, so its MCP servers are not watched"}

      - alert: SeatrialAlertsUndelivered
        expr: seatrial_undelivered_alerts > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The monitor cannot deliver its alerts"}

      - alert: SeatrialHistoryUnwritable
        expr: seatrial_history_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The monitor cannot write its history"}

      - alert: SeatrialConfigBroken
        expr: seatrial_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The monitor has not taken an edit of its config"}
