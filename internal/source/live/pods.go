package live

import (
	"bytes"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/source/lean"
)

// podPage is one page of a list of pods, split up but not decoded.
type podPage struct {
	metav1.ListMeta
	items [][]byte
}

var errMalformed = errors.New("its answer is damaged")

// splitPods returns nil for an answer that is not a list of pods in protobuf.
func splitPods(answer []byte) (*podPage, error) {
	envelope, isProtobuf := bytes.CutPrefix(answer, []byte("k8s\x00"))
	if !isProtobuf {
		return nil, nil
	}
	var page *podPage
	for outer := range lean.Fields(envelope) {
		switch {
		case len(outer.Whole) == 0:
			return nil, errMalformed
		case outer.Number == 1 && bytes.HasSuffix(outer.Value, []byte("PodList")):
			page = &podPage{}
		case outer.Number == 2 && page != nil:
			for f := range lean.Fields(outer.Value) {
				if len(f.Whole) == 0 || (f.Number == 1 && page.Unmarshal(f.Value) != nil) {
					return nil, errMalformed
				} else if f.Number == 2 {
					page.items = append(page.items, f.Value)
				}
			}
		}
	}
	return page, nil
}

func (p *podPage) each(d *lean.Decoder, take func(kube.Object, snapshot.Provenance)) error {
	for _, item := range p.items {
		pod := d.Protobuf(item)
		if pod == nil {
			pod = new(corev1.Pod)
			if pod.Unmarshal(item) != nil {
				return errMalformed
			}
		}
		take(pod, snapshot.Provenance{})
	}
	return nil
}

// ahead sends a request, and returns what waits for its result.
func ahead(ctx context.Context, request *rest.Request) func() rest.Result {
	result := make(chan rest.Result, 1)
	go func() { result <- do(ctx, request) }()
	return func() rest.Result { return <-result }
}
