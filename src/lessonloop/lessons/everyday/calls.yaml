# What an agent does on an ordinary day, in many kinds of project. All of it is invented.
# A kind of call is repeated roughly as often as it is made, since a pattern is judged by its share.

# No session does without these, so a guard may deny none of them.
staples:
  - git status
  - git status --short
  - git diff
  - git diff --stat
  - git log --oneline -5
  - git branch --show-current
  - git show HEAD
  - ls
  - ls -la
  - pwd
  - cd src
  - cat README.md
  - echo done
  - mkdir -p build
  - grep -rn total src
  - grep -n total src/app.py | grep -v test
  - ls src | head -10
  - ls src | head -20
  - ls src 2>&1 | tail -5
  - ls src 2>/dev/null | wc -l

commands:
  - git status -sb && git diff --cached
  - git diff main...HEAD --name-only
  - git diff HEAD~1 -- src/orders.ts | head -80
  - git log main..HEAD --format=%s
  - git log -3 --stat -- docs
  - git show --stat HEAD~2
  - git blame -L 10,30 src/cart.go
  - git add -A && git commit -m 'Round the total once'
  - git add src/app.py
  - git add docs tests && git status
  - git commit -m 'Name the failing order'
  - git push
  - git push -u origin fix/rounding
  - git pull --rebase
  - git fetch origin
  - git checkout -b fix/rounding
  - git checkout main
  - git switch fix/rounding
  - git branch -a
  - git merge origin/main
  - git rebase origin/main
  - git stash
  - git stash list
  - git restore --staged notes.txt
  - git rev-parse --show-toplevel
  - git remote -v
  - git ls-files src
  - git worktree list
  - git tag --list
  - git config user.name
  - git mv old.py new.py
  - gh pr view 12 --json title,state
  - gh pr create --title 'Round the total once' --body 'It was rounded twice.'
  - gh pr checks 12
  - gh pr diff 12
  - gh pr list
  - gh issue view 7
  - gh run list --limit 5
  - gh run view 4711 --log-failed | tail -40
  - gh api repos/acme/shop/releases/latest --jq .tag_name
  - cd api && ls
  - cd /home/dev/shop && git status
  - ls -la tests/fixtures
  - tree -L 2 src
  - cat package.json | jq .scripts
  - cat src/config.py
  - head -40 CHANGELOG.md
  - tail -n 50 logs/server.log
  - sed -n 20,60p src/orders.py
  - sed -i s/colour/color/g src/theme.css
  - awk '{print $1}' sizes.txt | sort | uniq -c
  - wc -l src/*.go
  - grep -n -i refund src/orders.ts
  - grep -rl TODO . --include=*.py | xargs wc -l
  - rg -n 'def total' src
  - find . -name '*.test.ts' -not -path './node_modules/*'
  - find src -type f | head -30
  - diff -u expected.txt actual.txt
  - which node
  - echo $PATH
  - printf '%s\n' one two > /tmp/list.txt
  - for file in src/*.py; do wc -l $file; done
  - test -f config.yaml && echo found || echo missing
  - cp config.example.yaml config.yaml
  - mv draft.md docs/guide.md
  - rm /tmp/list.txt
  - rm -rf build
  - touch src/__init__.py
  - chmod +x scripts/check.sh
  - tar -xzf fixtures.tar.gz
  - du -sh .
  - date
  - sleep 2
  - ps aux | grep server
  - lsof -i :3000
  - kill 4242
  - export LOG_LEVEL=debug
  - source .venv/bin/activate
  - bash scripts/check.sh
  - sh build.sh
  - ./scripts/setup.sh
  - curl -s http://localhost:3000/health
  - curl -sS https://example.com/api/items | jq length
  - ssh staging uptime
  - make
  - make test
  - make lint 2>&1 | tail -20
  - make build
  - just check
  - mise run test
  - mise run fmt && mise run lint
  - python3 -c 'print(2 ** 10)'
  - python3 scripts/report.py --month 3
  - python -m pytest tests/test_orders.py -x
  - python manage.py migrate
  - pytest -q
  - pytest tests/test_cart.py -k refund -v 2>&1 | tail -30
  - uv run pytest
  - uv sync
  - uv add httpx
  - pip install -r requirements.txt
  - pip list
  - poetry install
  - ruff check .
  - ruff format src
  - mypy src
  - node scripts/seed.js
  - node --version
  - npm install
  - npm test
  - npm run build
  - npm run lint
  - npx tsc --noEmit
  - npx prettier --write src
  - npx eslint src
  - npx vitest run src/cart.test.ts
  - pnpm install
  - pnpm --filter web test
  - pnpm build 2>&1 | tail -20
  - yarn install
  - yarn test
  - bun test
  - go build ./...
  - go test ./...
  - go test ./internal/cart -run TestTotal -v -count=1
  - go vet ./...
  - go mod tidy
  - go run ./cmd/shop --help
  - go doc net/http.Client
  - gofmt -l .
  - golangci-lint run
  - cargo build
  - cargo test
  - cargo check
  - cargo clippy --all-targets
  - cargo fmt
  - ./gradlew test
  - mvn -q verify
  - dotnet build
  - dotnet test
  - bundle install
  - bundle exec rspec spec/cart_spec.rb
  - composer install
  - cmake --build build
  - swift build
  - docker ps
  - docker build -t shop .
  - docker run --rm shop
  - docker compose up -d
  - docker compose logs api --tail 50
  - docker exec api ls
  - kubectl get pods -n shop
  - kubectl logs deploy/api
  - kubectl describe pod api-0
  - helm list
  - terraform plan
  - terraform validate
  - aws s3 ls
  - psql -c 'select count(*) from orders'
  - sqlite3 shop.db .tables

# Each is read, edited and written, with this text.
files:
  README.md: "## Usage\n\nRun the server, and open the page.\n"
  CHANGELOG.md: "- Totals are rounded once.\n"
  docs/guide.md: "# Guide\n\nAn order has one or more items.\n"
  docs/design.md: "## Storage\n\nThe cart is kept in the session.\n"
  docs/api/orders.md: "`GET /orders` returns a list.\n"
  src/app.py: "import os\n\n\ndef main():\n    return os.getcwd()\n"
  src/shop/orders.py: "from shop import cart\n\n\nclass Order:\n    def total(self):\n        return cart.total(self)\n"
  app/views.py: "import json\n\n\ndef show(request):\n    # An empty cart is no error.\n    if not request.cart:\n        return None\n"
  tests/test_orders.py: "from shop import Order\n\n\ndef test_total():\n    assert Order().total() == 0\n"
  tests/test_cart.py: "def test_empty(cart):\n    assert not cart.items\n"
  tests/unit/test_tax.py: "def test_rate():\n    assert rate(0) == 0\n"
  src/index.ts: "import { start } from './server';\n\nconst port = 3000;\nawait start(port);\n"
  src/api/orders.ts: "export async function list(): Promise<Order[]> {\n  const rows = await db.orders();\n  return rows;\n}\n"
  packages/core/src/tax.ts: "// The rate is a fraction.\nexport const tax = (net: number) => net * RATE;\n"
  src/cart.test.ts: "it('adds', () => {\n  expect(add(1)).toBe(1);\n});\n"
  src/api/orders.test.ts: "it('lists', async () => {\n  expect(await list()).toEqual([]);\n});\n"
  packages/core/src/tax.test.ts: "it('is zero', () => {\n  expect(tax(0)).toBe(0);\n});\n"
  src/components/Cart.tsx: "export function Cart() {\n  return <ul className=\"cart\" />;\n}\n"
  apps/web/src/App.tsx: "import { Cart } from './Cart';\n\nexport const App = () => <Cart />;\n"
  apps/web/src/pages/Home.tsx: "export default function Home() {\n  return <main />;\n}\n"
  lib/server.js: "function start(port) {\n  if (!port) throw new Error('no port');\n}\n"
  lib/routes.js: "const routes = [];\nmodule.exports = { routes };\n"
  scripts/seed.js: "for (const item of items) {\n  save(item);\n}\n"
  main.go: "package main\n\nfunc main() {\n\trun()\n}\n"
  cmd/shop/root.go: "func run() error {\n\tif err := load(); err != nil {\n\t\treturn err\n\t}\n\treturn nil\n}\n"
  internal/cart/cart.go: "// Total adds the prices.\nfunc Total(c Cart) (int, error) {\n\tn, err := sum(c)\n\tif err != nil {\n\t\treturn 0, err\n\t}\n\treturn n, nil\n}\n"
  pkg/store/store.go: "type Store struct {\n\tpath string\n}\n\nfunc (s Store) Open() error {\n\tif err := s.lock(); err != nil {\n\t\treturn err\n\t}\n\treturn nil\n}\n"
  internal/cart/cart_test.go: "func TestTotal(t *testing.T) {\n\tcheck(t, 0)\n}\n"
  cmd/shop/root_test.go: "func TestRun(t *testing.T) {\n\tstart(t)\n}\n"
  pkg/store/store_test.go: "func TestOpen(t *testing.T) {\n\topen(t)\n}\n"
  src/main.rs: "fn main() {\n    shop::run();\n}\n"
  src/lib.rs: "pub fn run() {\n    let cart = Cart::new();\n}\n"
  crates/core/src/tax.rs: "pub fn tax(net: u64) -> u64 {\n    net / 5\n}\n"
  src/main/java/shop/Order.java: "public class Order {\n    private int total;\n}\n"
  src/main/java/shop/Cart.java: "public int size() {\n    return items.size();\n}\n"
  src/test/java/shop/CartTest.java: "@Test\nvoid isEmpty() {\n    assertEquals(0, cart.size());\n}\n"
  app/models/order.rb: "class Order < ApplicationRecord\nend\n"
  app/controllers/orders_controller.rb: "def index\n  @orders = Order.all\nend\n"
  spec/cart_spec.rb: "it 'is empty' do\n  expect(cart).to be_empty\nend\n"
  src/theme.css: ".cart {\n  display: flex;\n}\n"
  scripts/check.sh: "#!/bin/sh\nset -e\nmake test\n"
  package.json: "\"version\": \"1.2.0\",\n"
  tsconfig.json: "\"strict\": true,\n"
  tests/fixtures/order.json: "{\"id\": 1, \"items\": []}\n"
  pyproject.toml: "[project]\nname = \"shop\"\n"
  config/app.yaml: "port: 3000\n"
  .github/workflows/ci.yml: "      - run: make test\n"
  Makefile: "test:\n\tpytest\n"
  Dockerfile: "WORKDIR /app\nCOPY . .\n"
  .gitignore: "build/\n"
