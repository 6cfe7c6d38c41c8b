package live

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// logTimeout is short because a log comes from the node, which may be the very thing that is broken.
const logTimeout = 5 * time.Second

func (c *Cluster) log(ctx context.Context, builder *snapshot.Builder, need snapshot.Need) error {
	if c.logs.Add(1) > maxLogs {
		return declined(fmt.Sprintf("only %d logs are read in one run; ask about one workload to see its log", maxLogs))
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	text, err := c.get("", "v1", need.Namespace, "pods", "*/*").Name(need.Name).SubResource("log").MaxRetries(1).
		Param("container", need.Container).Param("previous", strconv.FormatBool(need.Previous)).
		Param("tailLines", strconv.Itoa(snapshot.LogLines)).Param("limitBytes", strconv.Itoa(256<<10)).Do(ctx).Raw()
	// The kubelet says so when the container has been removed, and that is no failure of the read.
	if apierrors.IsBadRequest(err) || apierrors.IsNotFound(err) || strings.HasPrefix(string(text), "unable to retrieve container logs") {
		return nil
	}
	if err == nil {
		lines := strings.Split(string(text), "\n")
		builder.AddLog(snapshot.Log{Namespace: need.Namespace, Pod: need.Name, Container: need.Container, Previous: need.Previous, Lines: lines})
	}
	return err
}
