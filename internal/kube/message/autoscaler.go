package message

import (
	"path"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/whystuck/whystuck/internal/kube/limit"
)

// AutoscalerStatus is what cluster-autoscaler says of itself.
type AutoscalerStatus struct {
	Written time.Time
	// Halted is true if so many nodes are unready that it has stopped.
	Halted bool
	// Initializing is true until it has finished its first look at the cluster.
	Initializing bool
	Groups       []NodeGroup
}

// NodeGroup is one of cluster-autoscaler's groups.
type NodeGroup struct {
	// Name is without the URL that GKE puts before it.
	Name string
	// Target is the size that the cloud has been asked for.
	Ready, Target, Max int
	// Lost counts machines that were started long ago and never joined.
	Lost                        int
	Growing, Backoff, Unhealthy bool
	// Error is why it backs off. The older format does not tell.
	Error string
}

// Full is true if the group may not grow. A maximum of zero may only have been cut from the text.
func (g NodeGroup) Full() bool { return g.Max > 0 && g.Target >= g.Max }

// groupStatus is a group, or the whole cluster, in the YAML format.
type groupStatus struct {
	Name   string
	Health struct {
		Status, LastProbeTime string
		NodeCounts            struct {
			Registered       struct{ Ready int }
			LongUnregistered int
		}
		CloudProviderTarget, MaxSize int
	}
	ScaleUp struct {
		Status      string
		BackoffInfo struct{ ErrorCode, ErrorMessage string }
	}
}

var (
	// The time comes first up to 1.34, and last in the sorted keys of later releases.
	statusTime   = lazy(`(?m)^\s*(?:Cluster-autoscaler status at|time:) ['"]?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)? [+-]\d{4})`)
	olderFormat  = lazy(`(?m)^\s*(?:Cluster-autoscaler status at |(?-i:Health: ))`)
	statusFigure = lazy(`(\w+)=(\d+)`)
)

const initializing = "Initializing"

// ReadStatus reads the text of cluster-autoscaler's status, in YAML or in the older format. It is false if that tells nothing.
func ReadStatus(text string) (status AutoscalerStatus, ok bool) {
	var report struct {
		AutoscalerStatus string
		ClusterWide      groupStatus
		NodeGroups       []groupStatus
	}
	if olderFormat().MatchString(text) {
		report.ClusterWide, report.NodeGroups = olderStatus(text)
		if strings.HasSuffix(strings.TrimSpace(text), initializing) {
			report.AutoscalerStatus = initializing
		}
	} else if limit.YAML([]byte(text)) != nil || yaml.Unmarshal([]byte(text), &report) != nil {
		return status, false
	}
	if m := statusTime().FindStringSubmatch(text); m != nil {
		status.Written, _ = time.Parse("2006-01-02 15:04:05 -0700", m[1])
	}
	if status.Written.IsZero() {
		status.Written, _ = time.Parse(time.RFC3339, report.ClusterWide.Health.LastProbeTime)
	}
	status.Initializing = report.AutoscalerStatus == initializing
	status.Halted = report.ClusterWide.Health.Status == "Unhealthy"
	for _, g := range report.NodeGroups {
		status.Groups = append(status.Groups, g.nodeGroup())
	}
	return status, status.Initializing || report.ClusterWide.Health.Status != "" || len(status.Groups) > 0
}

func (g groupStatus) nodeGroup() NodeGroup {
	name := g.Name
	if strings.HasPrefix(name, "https://") {
		name = path.Base(name)
	}
	backoff := g.ScaleUp.BackoffInfo
	return NodeGroup{
		Name:      name,
		Ready:     g.Health.NodeCounts.Registered.Ready,
		Target:    g.Health.CloudProviderTarget,
		Max:       g.Health.MaxSize,
		Lost:      g.Health.NodeCounts.LongUnregistered,
		Growing:   g.ScaleUp.Status == "InProgress",
		Backoff:   g.ScaleUp.Status == "Backoff",
		Unhealthy: g.Health.Status == "Unhealthy",
		Error:     strings.Trim(backoff.ErrorCode+": "+backoff.ErrorMessage, ": "),
	}
}

func olderStatus(text string) (cluster groupStatus, groups []groupStatus) {
	current := &cluster
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		word, figures, _ := strings.Cut(strings.TrimSpace(value), " ")
		switch key {
		case "Name":
			groups = append(groups, groupStatus{Name: word})
			current = &groups[len(groups)-1]
		case "ScaleUp":
			current.ScaleUp.Status = word
		case "Health":
			n := map[string]int{}
			for _, m := range statusFigure().FindAllStringSubmatch(figures, -1) {
				n[m[1]], _ = strconv.Atoi(m[2])
			}
			health := &current.Health
			health.Status = word
			health.CloudProviderTarget = n["cloudProviderTarget"]
			health.MaxSize = n["maxSize"]
			health.NodeCounts.Registered.Ready = n["ready"]
			health.NodeCounts.LongUnregistered = n["longUnregistered"]
		}
	}
	return cluster, groups
}
