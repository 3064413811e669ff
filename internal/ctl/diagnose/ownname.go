package diagnose

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/ctl/status"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/serviceimport/global"
)

// The hop from an import to the Service's own name.

func (m *member) isGlobal() bool {
	return metav1.HasAnnotation(kube.OrNew(m.service).ObjectMeta, v1alpha1.AnnotationGlobal) ||
		metav1.HasAnnotation(kube.OrNew(m.serviceImport).ObjectMeta, v1alpha1.AnnotationGlobal)
}

func (t *trace) ownName(ctx context.Context, m *member) Finding {
	name, err := status.ReadOwnName(ctx, m, m.id, t.key)
	if err != nil {
		return failed(err)
	}
	needed, ofImport := global.NeedsService(m.serviceImport, name.Service)
	plan := global.Decide(name.Facts)
	if p := cmp.Or(plan.Problem, ofImport); p != nil {
		return failed(p)
	}
	if len(plan.Writes) > 0 || needed && name.Service == nil {
		return broken("it does not follow the import yet: look again in a moment, and then see "+
			"`kubectl --context %s -n %s get events`", m.context, t.key.Namespace)
	}

	host := t.key.Name + "." + t.key.Namespace + ".svc"
	switch reaches, _ := global.Reaches(kube.OrNew(name.Service), false); {
	case !reaches:
		return fine("%s is not global", host)
	case m.imported == nil:
		return fine("%s has only its own endpoints, since nothing is imported", host)
	case len(name.Others) > 0:
		return fine("%s follows routing, and always keeps the local endpoints that Atoll does not write", host)
	case len(name.Written) > 0 && (m.export == nil || !global.MayYield(name.Service)):
		return fine("%s follows routing, and always keeps its local endpoints: "+
			"it is not exported, is headless or has a Local traffic policy", host)
	}
	return fine("%s follows routing", host)
}
