// Package custody decides which node holds a partition, which node backs it up,
// and when that changes. It is a state machine with no clock, lock or I/O.
//
// Events go in, as methods of Node and Partition, in any order. Effects come
// out, and the caller carries them out before that partition's next event.
//
// The ring only says who should hold a partition. Only its holder decides
// checks, and the holder is the node named by the highest epoch. This is not
// consensus: nodes that cannot reach each other may both hold a partition.
// Their replicas are merged when they meet, and what each counted adds up.
//
// These invariants hold after every event:
//
//   - A node holds a partition exactly when the highest epoch that it has seen
//     names it. That epoch never falls, except on a stateless member.
//   - Only one node writes on a line at a time, and never gives two different
//     states the same stamp.
//   - An answer that waits for the backup stands only once the backup has its
//     write, or the holder has given that backup up.
//   - One that waits for the disks stands only once its write is on the holder's
//     and the backup's, unless no member can be the backup.
//   - A replica is replaced only by one that covers it. It is dropped only when
//     the holder has all of it on disk, and on its backup if it can have one.
//
// The tests check these, and the promises that follow from them, in every
// interleaving of three nodes: see invariants_test.go and bounds_test.go.
package custody
