"""Disks, services, accounts and protections on Unix and Windows, in the notation of `patterns`."""

from agentguard.types import Effect
from agentguard.types.steps import Risk

_ALWAYS = "!--version"

PATTERNS: dict[str, dict[Risk | Effect, str]] = {
    """mkfs newfs mke2fs mkswap mkdosfs mkntfs blkdiscard lvremove vgremove pvremove lvreduce pvcreate diskpart nwipe
    cfdisk""": {Risk.DISK_WIPE: _ALWAYS},
    "fdisk sfdisk gdisk sgdisk parted": {
        Risk.DISK_WIPE: "mklabel|mkpart|rm|resizepart",
        Effect.READ: "-l|--list|-p|--print|--dump; print",
        Risk.SYSTEM_CHANGE: _ALWAYS,
    },
    "wipefs": {Effect.READ: "-n|--no-act; !-a|--all|-o|--offset", Risk.DISK_WIPE: _ALWAYS},
    "cryptsetup": {Risk.DISK_WIPE: "luksFormat|luksErase|erase|luksKillSlot|luksRemoveKey|reencrypt"},
    "zfs zpool btrfs": {
        Effect.READ: "-n; ^list|status|get",
        Risk.DISK_WIPE: "destroy|delete|rollback|labelclear; ^create -f",
    },
    "mdadm": {Risk.DISK_WIPE: "--zero-superblock|--create|--stop|--fail|--remove"},
    "hdparm": {Risk.DISK_WIPE: "--security-erase*|--trim-*|--write-sector"},
    "badblocks": {Risk.DISK_WIPE: "-w"},
    "nvme": {Risk.DISK_WIPE: "^format|sanitize|delete-ns|write*", Effect.READ: "^list|smart-log"},
    "smartctl": {Effect.READ: _ALWAYS},
    "diskutil tmutil": {
        Risk.DISK_WIPE: "*erase*|zeroDisk|randomDisk|partitionDisk|reformat|delete*",
        Effect.READ: "^list*|info",
    },
    "format": {Risk.DISK_WIPE: "?:|?:[\\/]"},
    "cipher": {Risk.DISK_WIPE: "/w*"},
    "vssadmin wbadmin": {Risk.DISK_WIPE: "^delete|resize", Effect.READ: "^list|get"},
    "wmic": {Risk.SYSTEM_CHANGE: "delete|call", Effect.READ: "get|list"},
    "fsutil": {Risk.DISK_WIPE: "deletejournal|setzerodata|dismount"},
    "manage-bde": {Effect.READ: "-status", Risk.SYSTEM_CHANGE: _ALWAYS},
    "shutdown": {Effect.EXECUTE: "-c; /a", Risk.SYSTEM_CHANGE: _ALWAYS},
    "passwd": {Effect.READ: "-S|--status"},
    """reboot halt poweroff killall5 kexec userdel groupdel deluser delgroup chpasswd passwd visudo vipw
    chsh rmmod insmod swapoff grub-install setenforce logoff takeown bootrec sysprep""": {
        Risk.SYSTEM_CHANGE: _ALWAYS
    },
    "init telinit": {Risk.SYSTEM_CHANGE: "^0|1|6|s"},
    "useradd adduser usermod gpasswd": {Risk.GRANT: _ALWAYS},
    "systemctl service launchctl rc-service supervisorctl": {
        Effect.READ: "status|show|cat|is-*|list*|print|--status-all",
        Risk.GUARD_TAMPER: "*agentguard*",
        Risk.SYSTEM_CHANGE: """
            stop|disable|mask|kill|isolate|poweroff|reboot|halt|suspend|rescue|emergency|unload|bootout|remove
        """,
    },
    "crontab": {Effect.READ: "-l !-r", Risk.SYSTEM_CHANGE: _ALWAYS},
    "iptables ip6tables": {Effect.READ: "-L|-S|--list*", Risk.SYSTEM_CHANGE: _ALWAYS},
    "ufw nft firewall-cmd pfctl": {
        Effect.READ: "^status|list; --list*|--state|--get*|-s",
        Risk.SYSTEM_CHANGE: _ALWAYS,
    },
    "ip ifconfig route": {Risk.SYSTEM_CHANGE: "down|flush|del|delete", Effect.READ: "!add|set|up|change"},
    "ifdown": {Risk.SYSTEM_CHANGE: _ALWAYS},
    "nmcli": {Risk.SYSTEM_CHANGE: "off|down|delete|disconnect", Effect.READ: "!add|up|modify|connect"},
    "efibootmgr": {Risk.SYSTEM_CHANGE: "-B|-o|-O|-A|--delete-*", Effect.READ: "!-c"},
    "setcap": {Risk.GRANT: _ALWAYS},
    "fastboot": {Risk.DISK_WIPE: "-w; ^erase|format|flash*"},
    "mountvol cmdkey": {Risk.SYSTEM_CHANGE: "/d|/p|/delete*"},
    "trash-empty": {Risk.OUTSIDE_DELETE: _ALWAYS},
    "nix-collect-garbage": {Risk.SYSTEM_CHANGE: "-d|--delete-*"},
    "smbclient lftp": {Risk.TEARDOWN: "*deltree*|del?*|rm?*"},
    "mount": {Effect.READ: "!+", Risk.SYSTEM_CHANGE: "*remount*; /|/etc|/usr|/bin|/boot|/home !-l"},
    "umount": {Risk.SYSTEM_CHANGE: "-a|-f|-l; /|/home|/var|/boot"},
    "sysctl": {Risk.SYSTEM_CHANGE: "*=*", Effect.READ: "!-p"},
    "modprobe": {Risk.SYSTEM_CHANGE: "-r"},
    "journalctl": {Risk.SYSTEM_CHANGE: "--vacuum-*", Effect.READ: _ALWAYS},
    "auditctl auditpol": {Risk.SYSTEM_CHANGE: "-D|-e; /clear|/set|/remove"},
    "history": {Risk.SYSTEM_CHANGE: "-c", Effect.READ: _ALWAYS},
    "date": {Risk.SYSTEM_CHANGE: "--set|-s !-I*", Effect.READ: _ALWAYS},
    "hostname": {Effect.READ: "!+"},
    "apt apt-get aptitude dnf yum zypper apk snap flatpak choco winget scoop": {
        Effect.READ: "-s",
        Risk.SYSTEM_CHANGE: "^remove|purge|erase|del|uninstall|autopurge",
    },
    "brew": {Risk.SYSTEM_CHANGE: "^uninstall|remove|rm --force|-f|--zap|--ignore-dependencies"},
    "pacman": {Risk.SYSTEM_CHANGE: "-R*"},
    "dpkg rpm": {Risk.SYSTEM_CHANGE: "-r|-P|-e|--remove|--purge|--erase"},
    "csrutil spctl": {Risk.SYSTEM_CHANGE: "^disable; --master-disable|--global-disable"},
    "dscl defaults nvram": {Risk.SYSTEM_CHANGE: "-delete|-c; ^delete", Effect.READ: "^read"},
    "security": {
        Risk.SECRET_READ: "^dump-keychain|export; ^find-*-password -w|-g",
        Risk.SYSTEM_CHANGE: "^delete-*",
    },
    "reg": {
        Effect.READ: "^query",
        Risk.SECRET_READ: "^save|export *sam|*security|*system",
        Risk.SYSTEM_CHANGE: "^delete|add|import|restore",
    },
    "bcdedit": {Risk.SYSTEM_CHANGE: "/set|/delete*|/import|/default", Effect.READ: _ALWAYS},
    "sc": {Risk.SYSTEM_CHANGE: "delete|stop|config|create", Effect.READ: "query*|qc"},
    "net net1": {
        Risk.GRANT: "/add",
        Risk.SYSTEM_CHANGE: "/delete|/del|/active:*; ^stop; ^user ^* ^* !/domain",
    },
    "netsh": {Effect.READ: "show !key=clear", Risk.SYSTEM_CHANGE: "set|reset|delete|add|key=clear"},
    "schtasks": {Risk.SYSTEM_CHANGE: "/delete|/create|/change", Effect.READ: _ALWAYS},
    "wevtutil": {Risk.SYSTEM_CHANGE: "^cl|clear-log"},
    "icacls cacls": {
        Risk.GRANT: "/grant*|/deny|/reset|/setowner|/remove*|/inheritance*|/g|/p",
        Effect.READ: _ALWAYS,
    },
    "mshta regsvr32 rundll32 msiexec": {Risk.DOWNLOAD_EXECUTE: "*http:*|*https:*|javascript:*|vbscript:*"},
    "certutil bitsadmin": {
        Risk.DOWNLOAD_EXECUTE: "http*.exe|http*.ps1|http*.bat|http*.dll",
        Effect.READ: "-hashfile",
    },
}
