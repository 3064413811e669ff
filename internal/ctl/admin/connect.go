package admin

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/leadercache"
	"atoll.dev/atoll/internal/membership/join"
)

// leaderTimeout is how long the leader is given to answer.
const leaderTimeout = 5 * time.Second

// accessBackoff gives a RoleBinding that was made a moment ago the time to take effect.
var accessBackoff = wait.Backoff{Duration: 250 * time.Millisecond, Steps: 5}

// leaderConnection is a connection to the leader, made with a member's credentials.
type leaderConnection struct {
	*leadercache.Cache
	credentials join.Credentials
	// clusterUID is the name under which the member's cluster holds its Lease.
	clusterUID string
}

// connect reaches the leader as the member's controller does. The caller closes the connection.
func (a Admin) connect(ctx context.Context, credentials join.Credentials) (*leaderConnection, error) {
	clusterUID, err := join.ClusterUID(ctx, a.Client)
	if err != nil {
		return nil, err
	}
	credentials.Proxy = a.Proxies[credentials.Server]
	leader, err := credentials.Dial(ctx)
	if err != nil {
		return nil, err
	}
	a.sayf("Contacting the leader at %s...", credentials.Server)
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	denied := func(err error) bool { return credentials.Explain(err).Reason == v1alpha1.ReasonAccessDenied }
	if err := retry.OnError(accessBackoff, denied, func() error {
		_, err := credentials.Check(ctx, leader, clusterUID)
		return err
	}); err != nil {
		leader.Close()
		return nil, err
	}
	return &leaderConnection{Cache: leader, credentials: credentials, clusterUID: clusterUID}, nil
}

// checkAdmitted makes sure that this cluster may join under its ID. It returns the member's Lease, if there is one.
func (l *leaderConnection) checkAdmitted(ctx context.Context) (*coordinationv1.Lease, error) {
	err := l.Direct.Get(ctx, l.Key(l.credentials.ClusterID), &v1alpha1.MemberCluster{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the set has not admitted %q: "+
			"run `atollctl create membertoken %[1]s --output-file FILE` on the leader, and join with that file",
			l.credentials.ClusterID)
	}
	if err != nil {
		return nil, l.credentials.Explain(err)
	}
	if foreign := l.credentials.Foreign(); foreign != nil {
		return nil, foreign
	}
	return l.credentials.Check(ctx, l.Cache, l.clusterUID)
}
