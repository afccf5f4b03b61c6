// Package readers gives tests a Python that has the outside readers and clients
// pinned in requirements.txt. It installs them on first use, under the
// checkout's .cache folder. Only tests import it.
package readers
