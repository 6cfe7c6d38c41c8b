// Package metrics gives a monitor's findings and health to Prometheus. Metric and label names are a public contract.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/monitor"
)

const (
	// maxGroups is how many series of counts name a namespace. The rest are counted under otherNamespaces, which no namespace can be called.
	maxGroups       = 500
	otherNamespaces = "_other"
	// maxNamed is how many findings have a series of their own.
	maxNamed = 200
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("whystuck_"+name, help, labels, nil)
}

var (
	findings = describe("findings", "Open findings.", "cause", "stage", "severity", "namespace")
	pods     = describe("stuck_pods", "Pods that the open findings hold up.", "cause", "stage", "severity", "namespace")
	stuck    = describe("finding_stuck_seconds", "How long the subject of an open finding has been stuck.", "id", "cause", "severity", "namespace", "kind", "name")
	unnamed  = describe("findings_unnamed", "Open findings that have no series of whystuck_finding_stuck_seconds because there are too many.")

	ready         = describe("ready", "Whether there has been a first diagnosis.")
	stale         = describe("stale", "Whether the findings may be out of date because the cluster cannot be read.")
	unchecked     = describe("unchecked", "Pieces of evidence that the last diagnosis needed and could not read.")
	diagnosedAt   = describe("last_judgement_timestamp_seconds", "When the cluster was last diagnosed.")
	diagnosisTime = describe("judgement_duration_seconds", "Time spent on diagnoses.")
	opened        = describe("findings_opened_total", "Findings that have opened.")
	closed        = describe("findings_closed_total", "Findings that have closed.")
	notSaving     = describe("history_failing", "Whether the last write of the history failed.")
	described     = []*prometheus.Desc{findings, pods, stuck, unnamed, ready, stale, unchecked, diagnosedAt, diagnosisTime, opened, closed, notSaving}
)

// Handler serves the metrics of the monitor and of the process.
func Handler(m *monitor.Monitor) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// collector reads the monitor at each scrape, so the series of a finding end with it.
type collector struct{ *monitor.Monitor }

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range described {
		descriptions <- d
	}
}

type sink chan<- prometheus.Metric

func (s sink) gauge(d *prometheus.Desc, value float64, labels ...string) {
	// It fails only for a label that is not UTF-8, which a file can hold.
	if metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, value, labels...); err == nil {
		s <- metric
	}
}

func (s sink) flag(d *prometheus.Desc, set bool) {
	if set {
		s.gauge(d, 1)
	} else {
		s.gauge(d, 0)
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, status, totals, report := sink(metrics), c.Status(), c.Totals(), c.Report()
	s.flag(ready, status.Ready)
	s.flag(stale, status.Stale)
	s.flag(notSaving, status.HistoryError != "")
	s <- prometheus.MustNewConstSummary(diagnosisTime, uint64(totals.Diagnoses), totals.DiagnosisTime.Seconds(), nil)
	s <- prometheus.MustNewConstMetric(opened, prometheus.CounterValue, float64(totals.Opened))
	s <- prometheus.MustNewConstMetric(closed, prometheus.CounterValue, float64(totals.Closed))
	if report == nil {
		return
	}
	// Files are diagnosed once, as of their own time, which is no sign of a server that hangs.
	if status.Mode == monitor.Live {
		s.gauge(diagnosedAt, float64(status.Diagnosed.Unix()))
	}
	s.gauge(unchecked, float64(len(report.Unchecked)))
	urgent := slices.SortedStableFunc(slices.Values(report.Findings), func(a, b finding.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	s.counts(urgent)
	s.gauge(unnamed, float64(max(0, len(urgent)-maxNamed)))
	for _, f := range urgent[:min(len(urgent), maxNamed)] {
		s.gauge(stuck, c.lasted(f, status.Diagnosed).Seconds(), f.ID, string(f.Cause), string(f.Severity), f.Subject.Namespace, f.Subject.Kind, f.Subject.Name)
	}
}

// lasted falls back on when the finding opened, since evidence does not always tell when trouble began.
func (c collector) lasted(f finding.Finding, now time.Time) time.Duration {
	if f.Since.IsZero() {
		record, found := c.Record(f.ID)
		if !found {
			return 0
		}
		f.Since = record.Opened
	}
	return max(0, now.Sub(f.Since))
}

func (s sink) counts(all []finding.Finding) {
	type group struct{ cause, stage, severity, namespace string }
	type count struct{ findings, pods int }
	counts := map[group]count{}
	for _, f := range all {
		g := group{string(f.Cause), string(f.Stage), string(f.Severity), f.Subject.Namespace}
		if _, known := counts[g]; !known && len(counts) >= maxGroups {
			g.namespace = otherNamespaces
		}
		counts[g] = count{counts[g].findings + 1, counts[g].pods + len(f.Pods)}
	}
	for g, n := range counts {
		s.gauge(findings, float64(n.findings), g.cause, g.stage, g.severity, g.namespace)
		s.gauge(pods, float64(n.pods), g.cause, g.stage, g.severity, g.namespace)
	}
}
