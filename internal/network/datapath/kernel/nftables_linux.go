package kernel

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/mdlayher/netlink"
	"go4.org/netipx"

	"atoll.dev/atoll/internal/network/datapath"
)

var table = &nftables.Table{Family: nftables.TableFamilyINet, Name: "atoll"}

// ruleset is the content of the table.
type ruleset struct {
	chains []*nftables.Chain
	sets   []set
	rules  []*nftables.Rule
	// refused are the values of the counters.
	refused map[Refusal]uint64
}

type set struct {
	*nftables.Set
	elements []nftables.SetElement
}

func newChain(
	name string, kind nftables.ChainType, hook *nftables.ChainHook, priority nftables.ChainPriority,
) *nftables.Chain {
	return &nftables.Chain{
		Table:    table,
		Name:     name,
		Type:     kind,
		Hooknum:  hook,
		Priority: &priority,
		Policy:   new(nftables.ChainPolicyAccept),
	}
}

// addRule adds one for the packets of a family. It is known again by its comment, so that must change whenever the
// rule does.
func (t *ruleset) addRule(f family, chain *nftables.Chain, comment string, parts ...[]expr.Any) {
	t.rules = append(t.rules, &nftables.Rule{
		Table:    table,
		Chain:    chain,
		Exprs:    append(meta(expr.MetaKeyNFPROTO, f.protocol), slices.Concat(parts...)...),
		UserData: userdata.AppendString(nil, userdata.TypeComment, "IPv"+f.name+": "+comment),
	})
}

// addSet adds the addresses of one family, and returns the set's name.
func (t *ruleset) addSet(f family, name string, addresses *netipx.IPSet) string {
	s := set{Set: &nftables.Set{Table: table, Name: name + f.name, KeyType: f.address, Interval: true}}
	for _, span := range addresses.Ranges() {
		if f.has(span.From()) {
			s.elements = append(s.elements, nftables.SetElement{Key: span.From().AsSlice()})
			if end := span.To().Next(); end.IsValid() {
				s.elements = append(s.elements, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
			}
		}
	}
	t.sets = append(t.sets, s)
	return s.Name
}

// addPairs adds each sender of one family, paired with its sources of another, and returns the set's name.
func (t *ruleset) addPairs(outer, inner family, sources map[netip.Addr]*netipx.IPSet) string {
	s := set{Set: &nftables.Set{
		Table:         table,
		Name:          "gateways" + outer.name + inner.name,
		KeyType:       nftables.MustConcatSetType(outer.address, inner.address),
		Interval:      true,
		Concatenation: true,
	}}
	for _, sender := range slices.SortedFunc(maps.Keys(sources), netip.Addr.Compare) {
		for _, span := range sources[sender].Ranges() {
			if outer.has(sender) && inner.has(span.From()) {
				s.elements = append(s.elements, nftables.SetElement{
					Key:    slices.Concat(sender.AsSlice(), span.From().AsSlice()),
					KeyEnd: slices.Concat(sender.AsSlice(), span.To().AsSlice()),
				})
			}
		}
	}
	t.sets = append(t.sets, s)
	return s.Name
}

// outline returns lines that are equal for equal tables, and none for no table.
func (t *ruleset) outline() (lines []string) {
	if t == nil {
		return nil
	}
	for _, c := range t.chains {
		lines = append(lines, fmt.Sprint("chain ", c.Name, c.Policy != nil && *c.Policy == nftables.ChainPolicyAccept))
	}
	for _, s := range t.sets {
		for _, e := range s.elements {
			lines = append(lines, fmt.Sprintf("element %s %x %x %t", s.Name, e.Key, e.KeyEnd, e.IntervalEnd))
		}
	}
	for _, r := range t.rules {
		lines = append(lines, fmt.Sprintf("rule %s %q", r.Chain.Name, r.UserData))
	}
	slices.Sort(lines)
	return append(lines, "table")
}

// socketBuffer must hold a whole transaction, which is one message.
const socketBuffer = 16 << 20

func connect() (*nftables.Conn, error) {
	return nftables.New(nftables.WithSockOptions(func(c *netlink.Conn) error {
		return errors.Join(c.SetWriteBuffer(socketBuffer), c.SetReadBuffer(socketBuffer))
	}))
}

// syncFirewall replaces the table if it differs. That is one transaction, so no packet meets half a table.
func (r *run) syncFirewall(plan datapath.Plan) {
	connection, err := connect()
	if !r.ok(err, "reach nftables") {
		return
	}
	withOpenings := time.Since(r.openingsChecked) > openingsCheckInterval
	existing, err := readTable(connection, withOpenings)
	if !r.ok(err, "read the nftables table") {
		return
	}
	r.hasTable = false
	if plan.Firewall == nil {
		if existing != nil {
			r.removeLater("remove the nftables table", func() error { return writeTable(connection, nil) })
		}
		return
	}

	wanted := compose(plan, r.restrictions)
	if withOpenings {
		wanted.addOpenings(r.openings)
	}
	if !slices.Equal(existing.outline(), wanted.outline()) {
		if !withOpenings {
			wanted.addOpenings(r.openings)
		}
		wanted.refused, _ = Refused() // Counters that cannot be read start again.
		if !r.wrote(writeTable(connection, wanted), "write the nftables table") {
			r.openingsChecked = time.Time{}
			return
		}
	}
	r.hasTable = true
	if withOpenings {
		r.openingsChecked = time.Now()
	}
}

// readTable returns nil if there is no table.
func readTable(c *nftables.Conn, withOpenings bool) (*ruleset, error) {
	tables, err := c.ListTablesOfFamily(table.Family)
	if !slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == table.Name }) {
		return nil, err
	}
	chains, chainsErr := c.ListChainsOfTableFamily(table.Family)
	sets, setsErr := c.GetSets(table)
	err = errors.Join(chainsErr, setsErr)
	t := &ruleset{chains: slices.DeleteFunc(chains, func(c *nftables.Chain) bool { return c.Table.Name != table.Name })}
	for _, chain := range t.chains {
		rules, rulesErr := c.GetRules(table, chain)
		t.rules = append(t.rules, rules...)
		err = errors.Join(err, rulesErr)
	}
	for _, s := range sets {
		if strings.HasPrefix(s.Name, attemptsSet) || strings.HasPrefix(s.Name, openSet) && !withOpenings {
			continue
		}
		elements, elementsErr := c.GetSetElements(s)
		t.sets = append(t.sets, set{s, elements})
		err = errors.Join(err, elementsErr)
	}
	return t, err
}

// writeTable replaces the table, or with nil removes it.
func writeTable(c *nftables.Conn, t *ruleset) (err error) {
	c.DelTable(c.AddTable(table)) // Deleting one that does not exist would fail the transaction.
	if t == nil {
		return c.Flush()
	}
	c.AddTable(table)
	for _, chain := range t.chains {
		c.AddChain(chain)
	}
	for _, why := range Refusals {
		c.AddObj(&nftables.CounterObj{Table: table, Name: string(why), Packets: t.refused[why]})
	}
	for _, s := range t.sets {
		err = errors.Join(err, c.AddSet(s.Set, nil), s.inChunks(c.SetAddElements))
	}
	for _, rule := range t.rules {
		c.AddRule(rule)
	}
	if err != nil {
		return err
	}
	return c.Flush()
}

// inChunks passes on the elements a few hundred at a time, since a netlink attribute holds 64 KiB.
func (s set) inChunks(do func(*nftables.Set, []nftables.SetElement) error) (err error) {
	for some := range slices.Chunk(s.elements, 500) {
		err = errors.Join(err, do(s.Set, some))
	}
	return err
}
