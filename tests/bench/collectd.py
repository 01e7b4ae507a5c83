"""collectd as a peer that samples files."""

import subprocess


class Collectd:
    """It writes the values to CSV files. It syncs nothing, and sends nothing."""

    def __init__(self, lab, name, files, every_s):
        unpacked = lab.root / "build/downloads/collectd-core"
        self.folder = lab.folder / f"collectd-{name}"
        self.folder.mkdir()
        tables = "".join(f'<Table "{path}">\nInstance "{path.name}"\nSeparator " "\n'
                         '<Result>\nType "gauge"\nValuesFrom 0\n</Result>\n</Table>\n'
                         for path in files)
        (self.folder / "conf").write_text(
            f'Hostname "station"\nBaseDir "{self.folder}"\nInterval {every_s}\n'
            f'PluginDir "{unpacked}/usr/lib/collectd"\n'
            f'TypesDB "{unpacked}/usr/share/collectd/types.db"\n'
            "ReadThreads 1\nWriteThreads 1\nLoadPlugin table\nLoadPlugin csv\n"
            f'<Plugin table>\n{tables}</Plugin>\n'
            f'<Plugin csv>\nDataDir "{self.folder}"\n</Plugin>\n')
        self.process = lab.spawn(unpacked / "usr/sbin/collectd", "-f", "-C", self.folder / "conf",
                                 stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def value_count(self):
        return sum(len(path.read_text().splitlines()) - 1 for path in self.folder.rglob("gauge-*"))
