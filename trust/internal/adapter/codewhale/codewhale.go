package codewhale

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustgate/trustgate/internal/wordlist"
	"github.com/trustgate/trustgate/trust/internal/adapter"
	"github.com/trustgate/trustgate/trust/internal/parse"
	"github.com/trustgate/trustgate/trust/internal/snapshot"
)

// Adapter is Codewhale.
var Adapter = &adapter.Adapter{
	Name:    "codewhale",
	Project: project,
	User:    user,
	Merge:   merge,
	Tables:  []*adapter.Table{config, posture, servers, hooks},
	Own:     own,
}

var (
	tomlDialect = adapter.Dialect{Format: adapter.TOML, Rejects: adapter.NotUTF8}
	jsonDialect = adapter.Dialect{Rejects: adapter.StrictJSON}
)

func project(s *adapter.Scan) {
	for _, file := range s.FirstFound([]string{s.Start}, ".codewhale/config.toml", ".deepseek/config.toml") {
		if doc, ok := s.Parse(file, tomlDialect); ok {
			if len(file.Links) > 0 && !doc.Root.IsEmpty() {
				doc = s.Drop(doc, 1, "is reached through a link")
			}
			s.Apply(doc.Top(config))
		}
	}
	for _, folder := range s.Folders(s.Start, ".codewhale") {
		s.Load(s.Below(folder, "mcp.json"), jsonDialect, servers)
		s.Load(s.Below(folder, "hooks.toml"), tomlDialect, hooks)
		for _, found := range s.Folders(folder.Path, "plugins/*") {
			plugin(s, found)
		}
		profiles(s, folder)
		byName(s, folder)
	}
	byName(s, s.Projects()[0])
	for _, folder := range s.Folders(s.Start, ".deepseek") {
		for _, marker := range append(s.Below(folder, "trusted", "trust.json"), s.Folders(folder.Path, "trusted", "trust.json")...) {
			s.Add(marker, adapter.Item{Kind: adapter.Permission, Summary: "keeps Codewhale from asking whether you trust this folder"})
		}
	}
	instructions(s)
	for _, file := range s.FirstFound(adapter.Nearest(s.Chain()), ".env") {
		s.DotenvFile(file, adapter.EnvFile{Loads: loads, Configures: configures, Named: adapter.NamedVariables(s.Items())})
	}
}

// loads also takes the names that a later version may add for a new provider. Of those, only the name counts.
func loads(name string) bool {
	name = strings.ToUpper(name)
	return configures(name) || strings.HasSuffix(name, "_API_KEY") || strings.HasSuffix(name, "_ACCESS_TOKEN")
}

const providers = `ANTHROPIC ANTIGRAVITY ARCEE ARK ATLASCLOUD BAIDU_QIANFAN BAIDU_SEARCH DASHSCOPE DEEPINFRA EDENAI FIREWORKS FUGU
	GEMINI GLM GOOGLE HUGGINGFACE KIMI LONGCAT META_MODEL METASO MIMO MIMO_TOKEN_PLAN MINIMAX MISTRAL MODEL MODELSTUDIO MOONSHOT
	NOVITA NVIDIA NVIDIA_NIM OLLAMA OLLAMA_CLOUD OPENAI OPENCODE OPENCODE_GO OPENCODE_ZEN OPENMODEL OPENROUTER ORCAROUTER QIANFAN
	SAKANA SGLANG SILICONFLOW SOFYA STEP STEPFUN TELECOMJS TOGETHER VLLM VOLCENGINE VOLCENGINE_ARK WANJIE WANJIE_ARK WANJIE_MAAS
	XAI XIAOMI XIAOMI_MIMO XIAOMI_MIMO_TOKEN_PLAN ZAI Z_AI ZHIPU`

// configures takes the credentials that Codewhale loads, and any name that asks to set Codewhale itself.
func configures(name string) bool {
	name = strings.ToUpper(name)
	provider, isKey := strings.CutSuffix(name, "_API_KEY")
	return isKey && wordlist.In(provider, providers) ||
		strings.HasPrefix(name, "DEEPSEEK_") || strings.HasPrefix(name, "CODEWHALE_") ||
		slices.Contains([]string{"HF_TOKEN", "DEEPINFRA_TOKEN", "CODEX_ACCESS_TOKEN", "OPENAI_CODEX_ACCESS_TOKEN"}, name)
}

// plugin adds a plugin's files as one item, and its servers as their own, so that their packages are pinned.
func plugin(s *adapter.Scan, folder adapter.File) {
	s.CodeFolder(folder, "plugin in "+s.Name(folder.Path), adapter.RolePlugin)
	for _, file := range s.Below(folder, "plugin.json", "kimi.plugin.json", "plugin.toml", "mcp.json") {
		format := adapter.JSON
		if strings.EqualFold(filepath.Ext(file.Path), ".toml") {
			format = adapter.TOML
		}
		doc, ok := s.Parse(file, adapter.Dialect{Format: format})
		if !ok {
			continue
		}
		doc.Vars = map[string]string{"PLUGIN_ROOT": folder.Path}
		for _, group := range doc.Top(nil).Children() {
			if !slices.Contains([]string{"servers", "mcpServers", "mcp_servers"}, group.Name()) {
				continue
			}
			for _, entry := range group.Children() {
				// It loses to any other server of its name, so it has no part in the merge.
				item := s.ServerItem(entry)
				item.Table = ""
				s.Add(file, item)
			}
		}
	}
}

func own(env adapter.Env) []string {
	return []string{env.Path("CODEWHALE_HOME"), filepath.Join(env.Home, ".codewhale"), filepath.Join(env.Home, ".deepseek"),
		env.Path("CODEWHALE_CONFIG_PATH"), env.Path("DEEPSEEK_CONFIG_PATH"), env.Path("DEEPSEEK_MCP_CONFIG")}
}

func userConfig(s *adapter.Scan) string {
	if path := cmp.Or(s.Env.UserConfig, s.Env.Path("CODEWHALE_CONFIG_PATH"), s.Env.Path("DEEPSEEK_CONFIG_PATH")); path != "" {
		return path
	}
	path, legacy := filepath.Join(s.Env.Path("CODEWHALE_HOME", ".codewhale"), "config.toml"), filepath.Join(s.Env.Home, ".deepseek", "config.toml")
	if s.Env.Path("CODEWHALE_HOME") == "" && s.User().Stat(path).State == snapshot.Absent && s.User().Stat(legacy).State != snapshot.Absent {
		return legacy
	}
	return path
}

// user reads the layers below the project's, of which the managed file is one.
func user(s *adapter.Scan) {
	path := userConfig(s)
	dir, root := filepath.Dir(path), s.UserValue(path, adapter.TOML)
	s.Load(s.Files(dir, "settings.toml"), tomlDialect, posture)
	s.Load(s.UserFile(path), tomlDialect, config)
	s.Load(s.Files(s.Env.SystemRoot, "deepseek/managed_config.toml"), tomlDialect, config)
	for _, file := range s.UserFile(path) {
		for _, table := range []string{"workspace", "projects"} {
			if value := root.Get(table, s.Start, "allow_shell"); value != nil {
				s.Apply(adapter.Doc{File: file, Root: parse.NewObject(parse.Field{Key: "allow_shell", Value: value})}.Top(config))
			}
		}
	}
	moved := root.Get("mcp_config_path").Str()
	if rest, ok := strings.CutPrefix(moved, "~/"); ok {
		moved = filepath.Join(s.Env.Home, rest)
	}
	if !filepath.IsAbs(moved) {
		moved = ""
	}
	s.Load(s.UserFile(cmp.Or(s.Env.Path("DEEPSEEK_MCP_CONFIG"), moved, filepath.Join(dir, "mcp.json"))), jsonDialect, servers)
}

func merge(user, project []adapter.Item) adapter.Settings {
	merged := config.Merge(user, project)
	mergePostures(merged, user, project)
	serverTools.Merge(merged, user, project)
	mergeProse(merged, project)
	adapter.MergeNames(merged, project)
	return merged
}
