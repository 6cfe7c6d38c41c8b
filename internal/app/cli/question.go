package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/scope"
)

// questionFlags say what to diagnose and with which thresholds.
type questionFlags struct {
	selector, now string
	noLogs        bool
	thresholds    rule.Thresholds
}

type threshold struct {
	value      *time.Duration
	name, help string
}

func (f *questionFlags) thresholdFlags() []threshold {
	t := &f.thresholds
	return []threshold{
		{&t.NodeComing, "node-wait", "an unschedulable pod, while a node is being added or a preemption runs"},
		{&t.Unscheduled, "scheduler-wait", "a gated pod, or one that no scheduler has tried"},
		{&t.Unready, "ready-wait", "a running, unready pod, past its probe's initial delay"},
		{&t.UnreadyWarning, "ready-warning", "how long an unready pod is only a warning"},
		{&t.Restart, "restart-window", "how long a restart counts against a container that runs again"},
		{&t.Stall, "stall-wait", "a bound pod with nothing started and no event"},
		{&t.StallCritical, "stall-critical", "when a stall or a failing sandbox becomes critical"},
		{&t.Wait, "other-wait", "a pull, an init container, and any other wait"},
		{&t.Deleted, "delete-wait", "a deleted object, past its grace period"},
		{&t.Event, "event-window", "how long an event is current"},
	}
}

func (f *questionFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "diagnose only what has these labels")
	cmd.Flags().StringVar(&f.now, "now", "", "diagnose as of this RFC 3339 time (default: the clock, or for files the time they were taken)")
	cmd.Flags().BoolVar(&f.noLogs, "no-logs", false, "neither read nor quote containers' logs")
	f.thresholds = rule.DefaultThresholds()
	addGroup(cmd, thresholdGroup, func(flags *pflag.FlagSet) {
		for _, t := range f.thresholdFlags() {
			flags.DurationVar(t.value, t.name, *t.value, t.help)
		}
	})
}

func (f *questionFlags) parse(args []string) (q rule.Question, err error) {
	q.Thresholds, q.NoLogs = f.thresholds, f.noLogs
	for _, t := range f.thresholdFlags() {
		if *t.value < 0 {
			return q, fmt.Errorf("--%s cannot be negative", t.name)
		}
	}
	if f.now != "" {
		if q.Now, err = time.Parse(time.RFC3339, f.now); err != nil {
			return q, fmt.Errorf("--now %q is not a time like 2026-01-31T10:00:00Z", f.now)
		}
	}
	if f.selector != "" {
		if q.Scope.Selector, err = labels.Parse(f.selector); err != nil {
			return q, fmt.Errorf("--selector %q: %w", f.selector, err)
		}
	}
	q.Scope.Targets, err = scope.ParseTargets(args)
	return q, err
}
