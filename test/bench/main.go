// Command bench measures a built whystuck against the goals in docs/performance.md. Run it with scripts/bench.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/test/large"
)

var (
	binary = flag.String("binary", "bin/whystuck", "the program to measure")
	dir    = flag.String("dir", "", "keep the generated dumps in this folder, and use those that are there")
	runs   = flag.Int("runs", 3, "how many times to run each command; the median counts")
	span   = flag.Duration("span", 20*time.Minute, "how long serve runs")
	lone   = flag.Bool("lone", false, "give each unschedulable pod of the live cluster a Deployment of its own")
	size   = flag.Int("nodes", 900, "the size of the cluster of the outage benchmark")
	scenes = flag.String("scenes", "", "run only the scenes of the outage benchmark whose names begin with this")
	hold   = flag.Bool("hold", false, "leave the cluster running until a line is read from standard input, for profiling")
)

func main() {
	flag.Parse()
	parts, names := map[string]func() error{"live": live, "dump": inFolder(dumps), "outage": inFolder(outage), "paste": paste, "serve": serve}, flag.Args()
	if len(names) == 0 {
		names = []string{"paste", "live", "dump", "outage", "serve"}
	}
	for _, name := range names {
		if parts[name] == nil {
			log.Fatalf("there is no benchmark %q; there are paste, live, dump, outage and serve", name)
		}
		if err := parts[name](); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

// sample is one run of a command.
type sample struct {
	took, cpu time.Duration
	peakMiB   int
	stdout    []byte
}

func (s sample) String() string {
	return fmt.Sprintf("%v (%v of CPU), %d MiB", s.took.Round(time.Millisecond), s.cpu.Round(time.Millisecond), s.peakMiB)
}

// command measures a program under GNU time, since a child that Go starts inherits its parent's peak of memory.
func command(args ...string) func() (sample, error) {
	return func() (sample, error) {
		var stdout, stderr bytes.Buffer
		cmd := exec.Command("time", append([]string{"-f", "\n%M"}, args...)...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		began := time.Now()
		var exit *exec.ExitError
		if err := cmd.Run(); err != nil && (!errors.As(err, &exit) || exit.ExitCode() != 1 || args[0] != *binary) {
			return sample{}, fmt.Errorf("%s: %w: %s", args, err, stderr.String())
		}
		s, words := sample{took: time.Since(began), cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), stdout: stdout.Bytes()}, strings.Fields(stderr.String())
		kib, err := strconv.Atoi(words[len(words)-1])
		s.peakMiB = kib >> 10
		return s, err
	}
}

// measure runs the commands in turn, so that they meet the same machine. Each gets its median time and its highest peak.
func measure(times int, commands ...func() (sample, error)) (medians []sample, _ error) {
	samples := make([][]sample, len(commands))
	for range times {
		for i, run := range commands {
			s, err := run()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], s)
		}
	}
	for _, all := range samples {
		slices.SortFunc(all, func(a, b sample) int { return int(a.took - b.took) })
		median := all[len(all)/2]
		median.peakMiB = slices.MaxFunc(all, func(a, b sample) int { return a.peakMiB - b.peakMiB }).peakMiB
		medians = append(medians, median)
	}
	return medians, nil
}

func ratio(a, b sample) float64 { return a.took.Seconds() / b.took.Seconds() }

// complete fails unless the report has every stuck workload, and words what it has.
func complete(s sample, c large.Cluster) (string, error) {
	var report finding.Report
	if err := json.Unmarshal(s.stdout, &report); err != nil {
		return "", err
	}
	affected, verified := 0, 0
	for _, f := range report.Findings {
		if affected += len(f.Affected); f.Fixes[0].Verified {
			verified++
		}
	}
	if affected != c.StuckWorkloads() {
		return "", fmt.Errorf("%d of %d stuck workloads were found", affected, c.StuckWorkloads())
	}
	return fmt.Sprintf("%d findings, %d with a verified fix", len(report.Findings), verified), nil
}

func paste() error {
	const text = "examples/paste.txt"
	if _, err := os.Stat(text); err != nil {
		return err
	}
	m, err := measure(21, command(*binary, "-f", text))
	if err == nil {
		fmt.Printf("paste: %v\n", m[0])
	}
	return err
}
